// No layout fills the gaps of 0, 1, 3, 4.
// error: each stride must be a positive multiple
// lines: 14
#include <tilery/layout.hpp>

using namespace tilery;
using namespace tilery::literals;

auto wrong = complement(make_layout(make_tuple(2_c, 2_c), make_tuple(1_c, 3_c)), 12_c);
