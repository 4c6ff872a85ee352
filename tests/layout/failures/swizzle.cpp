// The bits that a swizzle reads overlap those that it changes.
// error: must not overlap
// lines: 10
#include <tilery/layout.hpp>

using namespace tilery;
using namespace tilery::literals;

auto wrong = Swizzle<3, 0, 2>{};
