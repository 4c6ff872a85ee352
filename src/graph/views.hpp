// Nodes that move elements without computing: views and concatenations. Padding and assignment to
// a slice are concatenations too, which the planner turns into index arithmetic or partial stores.
#pragma once

#include <span>
#include <vector>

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
/// Windows of `size` elements along `axis`, `step` apart. A new last axis runs along each window.
Term windows(const Term& x, int axis, std::int64_t size, std::int64_t step,
             std::int64_t dilation = 1);
/// With its last two axes swapped.
Term transposed(const Term& x);
Term reversed(const Term& x, int axis);

/// With an extent of 1 at `axis`.
Dims with_new_axis(const Dims& shape, int axis);
Dims with_extent(Dims shape, int axis, std::int64_t extent);
Dims every_axis(int rank);
/// 0, 1, 2 and so on, but with the entry at `from` moved to `to`.
Dims order_moving(int rank, int from, int to);
/// Each element's int64 position along an axis, in a shape that broadcasts to `shape`.
Term positions_along(const Dims& shape, int axis);

Term concat(std::span<const Term> parts, int axis);
/// Element q * parts.size() + i along the axis is element q of part i. It is a reshape of a
/// concatenation that has an attribute, which asks to lie in memory as that reshape needs.
Term interleave(std::vector<Term> parts, int axis);
/// With `fill`, which has rank 0, before and after it. A negative width cuts instead.
Term pad(const Term& x, int axis, std::int64_t before, std::int64_t after, const Term& fill);
/// x, with `source` in the place of a slice, whose shape it has. `assignment` names the operator
/// that does this, so that a run of its calls can become one concatenation.
Term with_slice(const Term& x, const Term& source, int axis, std::int64_t start, std::int64_t stop,
                std::int64_t step, std::string_view assignment);

}  // namespace tilery::detail::graph
