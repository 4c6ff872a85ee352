// Three strides for two extents.
// error: a stride must have its shape's nesting
// lines: 10
#include <tilery/layout.hpp>

using namespace tilery;
using namespace tilery::literals;

auto wrong = make_layout(make_tuple(4, 8), make_tuple(1, 4, 32));
