#include "graph/random.hpp"

#include "graph/terms.hpp"
#include "graph/views.hpp"

namespace tilery::detail::graph {

Term random_bits(const RandomStream& stream, const Term& position) {
  // A plain sum would hide from a GPU's compiler that neighbours share a counter.
  const Term counter = stream.offset + shift_right(position, 2);
  return philox(stream.seed, bit_or(shift_left(counter, 2), bit_and(position, 3)));
}

Term random_bits(const RandomStream& stream, const Dims& shape) {
  return random_bits(stream, reshape(positions(element_count(shape)), shape));
}

Term uniform(const Term& bits) {
  return convert(convert(shift_right(bits, 8), DType::int32), DType::float32) * 0x1p-24;
}

}  // namespace tilery::detail::graph
