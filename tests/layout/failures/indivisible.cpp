// Six elements do not fill whole columns of five, whatever the run-time integers are.
// error: must divide evenly
// lines: 14
#include <tilery/layout.hpp>

using namespace tilery;
using namespace tilery::literals;

auto wrong = composition(make_layout(make_tuple(5_c, 2), make_tuple(1_c, 100)), 6_c);
