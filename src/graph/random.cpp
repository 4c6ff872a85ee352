#include "graph/random.hpp"

#include "graph/terms.hpp"
#include "graph/views.hpp"

namespace tilery::detail::graph {

Term random_bits(const RandomStream& stream, const Term& position) {
  // A GPU's compiler must see that neighbours share a counter. But for a 0 that it does not know,
  // it would fold the two shifts into one sum, and run the rounds for each element.
  const Term counter = bit_xor(stream.offset + shift_right(position, 2), length(0, DType::int64));
  return philox(stream.seed, bit_or(shift_left(counter, 2), bit_and(position, 3)));
}

Term random_bits(const RandomStream& stream, const Dims& shape) {
  return random_bits(stream, reshape(positions(element_count(shape)), shape));
}

std::pair<Term, Term> two_words(const RandomStream& stream, const Dims& shape) {
  const Term even = shift_left(reshape(positions(element_count(shape)), shape), 1);
  return {random_bits(stream, even), random_bits(stream, bit_or(even, 1))};
}

Term random_below(const RandomStream& stream, const Dims& shape, const Term& range) {
  const auto [upper, lower] = two_words(stream, shape);
  const Term bits = convert(bit_or(shift_left(upper, 32), lower), DType::uint64);
  return convert(multiply_high(bits, convert(range, DType::uint64)), DType::int64);
}

Term uniform(const Term& bits) {
  return convert(convert(shift_right(bits, 8), DType::int32), DType::float32) * 0x1p-24;
}

}  // namespace tilery::detail::graph
