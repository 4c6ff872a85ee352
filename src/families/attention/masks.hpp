// What the kernels want of a stored mask. It is all plain graphs, so layers that share a mask share
// the work, and a mask that the graph computes need never be stored.
#pragma once

#include "graph/node.hpp"

namespace tilery::detail::graph {

/// The truths of (..., rows, columns) as int32 words of 32 columns. The words fill whole squares.
Term packed_bits(const Term& truths);
/// The inverse, for that many columns.
Term unpacked_bits(const Term& bits, std::int64_t columns);

/// Classes the squares of a mask over `columns` columns, given the packed truths of where it shows
/// a score, and of where it leaves one as it is.
Term classed_squares(const Term& shown, const Term& untouched, std::int64_t columns);
Term classed_squares_of_bias(const Term& bias, std::int64_t columns);

}  // namespace tilery::detail::graph
