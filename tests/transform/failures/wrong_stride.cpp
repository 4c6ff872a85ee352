// One stride for two lengths.
// error: one stride for each length
// lines: 10
#include <tilery/transform.hpp>

using namespace tilery;
using namespace tilery::literals;

auto wrong = transform::embed(make_tuple(2, 3), make_tuple(1));
