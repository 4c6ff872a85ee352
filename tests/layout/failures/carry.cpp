// Each mode composes alone, but their sum carries.
// error: must not add up across a mode
// lines: 14
#include <tilery/layout.hpp>

using namespace tilery;
using namespace tilery::literals;

auto wrong = composition(make_layout(make_tuple(2_c, 2_c), make_tuple(1_c, 10_c)),
                         make_layout(make_tuple(2_c, 2_c), make_tuple(1_c, 1_c)));
