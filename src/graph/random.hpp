// Random numbers that depend only on a seed, an offset and an element's row-major position.
// Element i takes word i % 4 of Philox's counter `offset + i / 4`, as `ty::philox` gives it.
#pragma once

#include <utility>

#include "graph/node.hpp"

namespace tilery::detail::graph {

/// The seed and the offset are int64, of rank 0.
struct RandomStream {
  Term seed;
  Term offset;
};

/// 32 random bits for each int64 position, as an int64.
Term random_bits(const RandomStream& stream, const Term& position);
/// Likewise for each element of a shape.
Term random_bits(const RandomStream& stream, const Dims& shape);

/// The words 2i and 2i + 1 for each element i of a shape.
std::pair<Term, Term> two_words(const RandomStream& stream, const Dims& shape);

/// Integers from 0 to under the int64 `range`, which is read as unsigned. The upper half of 64 bits
/// times the range is uneven by at most range / 2^64.
Term random_below(const RandomStream& stream, const Dims& shape, const Term& range);

/// A float32 from 0 to under 1, made of the upper 24 of those bits, as `ty::uniform` makes it.
Term uniform(const Term& bits);

}  // namespace tilery::detail::graph
