// Nodes that move elements without computing: views, concatenation and lookup.
#pragma once

#include <span>

#include "graph/node.hpp"

namespace tilery::detail::graph {

/// An axis counted from the front. As in PyTorch, rank 0 accepts 0 and -1.
int checked_axis(std::int64_t axis, int rank);
/// Likewise for each of `axes`, which must differ.
Dims checked_axes(const Dims& axes, int rank);

Dims broadcast_shapes(const Dims& a, const Dims& b);

Term broadcast(const Term& x, const Dims& shape);
/// One extent may be -1.
Term reshape(const Term& x, const Dims& shape);
Term permute(const Term& x, const Dims& axes);
/// The bounds are read as Python reads them. `step` may be negative.
Term slice(const Term& x, int axis, std::int64_t start, std::int64_t stop, std::int64_t step);
Term concat(std::span<const Term> parts, int axis);
/// Replaces `axis` of `table` by the axes of the int64 `indices`. Out of range gives 0.
Term lookup(const Term& table, const Term& indices, int axis);

}  // namespace tilery::detail::graph
