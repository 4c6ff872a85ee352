// Three coordinates for two modes.
// error: one entry for each mode
// lines: 12
#include <tilery/layout.hpp>

using namespace tilery;
using namespace tilery::literals;

auto wrong = make_layout(make_tuple(4, 8), make_tuple(1, 4))(1, 2, 3);
