// A broadcast has no left inverse.
// error: modes must not overlap
// lines: 14
#include <tilery/layout.hpp>

using namespace tilery;
using namespace tilery::literals;

auto wrong = left_inverse(make_layout(make_tuple(2_c, 2_c), make_tuple(1_c, 0_c)));
