// A tiler of three entries for two modes.
// error: no more entries than the layout has modes
// lines: 14
#include <tilery/layout.hpp>

using namespace tilery;
using namespace tilery::literals;

auto wrong =
    zipped_divide(make_layout(make_tuple(4, 8), make_tuple(1, 4)), make_tuple(2_c, 2_c, 2_c));
