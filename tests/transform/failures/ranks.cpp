// A stage of two lower dimensions above one of three upper.
// error: as many dimensions as the next one takes
// lines: 10
#include <tilery/transform.hpp>

using namespace tilery;
using namespace tilery::literals;

auto wrong = transform::chain(transform::merge(4, 6), transform::unmerge(2, 3, 4));
