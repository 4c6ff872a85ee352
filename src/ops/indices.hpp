// How the operators that read and write at indices check those. They are each call's argument 1.
#pragma once

#include "graph/terms.hpp"
#include "graph/views.hpp"
#include "ops/operator.hpp"
#include "runtime/message.hpp"

namespace tilery::detail::graph {

/// An array of rank 0 counts as a vector of one element.
inline Term with_an_axis(const Term& x) { return x->shape.empty() ? reshape(x, {1}) : x; }

inline Term checked_indices(OperatorCall& call, int axis, bool counts_from_end) {
  const std::int64_t extent = with_an_axis(call[0])->shape[axis];
  const Term indices =
      checked(call[1], call.require_within(call[1], "indices", extent, counts_from_end));
  if (!counts_from_end) return indices;
  return select(less(indices, 0), indices + length(extent, DType::int64), indices);
}

/// The indices of gather and scatter, which name one element each.
inline Term element_indices(OperatorCall& call, int axis) {
  const Dims whole = with_an_axis(call[0])->shape;
  const Dims own = with_an_axis(call[1])->shape;
  bool fits = own.size() == whole.size();
  for (int other = 0; fits && other < own.size(); ++other)
    fits = other == axis || own[other] <= whole[other];
  if (fits) return with_an_axis(checked_indices(call, axis, false));
  throw_error(Error::Kind::value,
              "indices must have the rank of x, and be no longer on any axis but ", axis,
              ", got x ", call[0]->shape, " and indices ", call[1]->shape);
}

/// The shape of the entries that a vector of indices names along an axis.
inline Dims entries_shape(const OperatorCall& call, int axis) {
  if (call[1]->shape.size() > 1)
    throw_error(Error::Kind::value, "indices must have rank 0 or 1, got ", call[1]->shape);
  return with_extent(with_an_axis(call[0])->shape, axis, element_count(call[1]->shape));
}

}  // namespace tilery::detail::graph
