// A binary search, as a chain of lookups.
#pragma once

#include <bit>

#include "families/scatter/scatter.hpp"
#include "graph/terms.hpp"

namespace tilery::detail::graph {

/// How many elements of a sorted row come before each value, or with `right` do not come after it.
/// `rows` is a vector, or has the shape of `values` but for its last axis. NaN is the greatest.
inline Term count_before(const Term& rows, const Term& values, bool right) {
  const int last = rows->shape.size() - 1;
  const Term extent = length(rows->shape[last], DType::int64);
  Term count = zeros(values->shape, DType::int64);
  for (auto step = std::bit_floor(static_cast<std::uint64_t>(rows->shape[last])); step > 0;
       step /= 2) {
    const Term tried = count + static_cast<double>(step);
    const Term index = minimum(tried, extent) - 1;
    const Term met = last == 0 ? lookup(rows, index, 0) : gather(rows, index, last);
    const Term is_before =
        right ? bit_or(less_equal(met, values), not_equal(values, values))
              : bit_or(less(met, values), bit_and(not_equal(values, values), equal(met, met)));
    count = select(bit_and(is_before, less_equal(tried, extent)), tried, count);
  }
  return count;
}

}  // namespace tilery::detail::graph
