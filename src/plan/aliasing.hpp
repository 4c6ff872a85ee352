// Whether strided arrays share memory. Both answers are exact unless the search for one grows too
// long, and then they say yes.
#pragma once

#include <tilery/tensor.hpp>

#include "graph/strided_array.hpp"

namespace tilery::detail {

/// `distance` is in bytes, from the address of a's buffer to that of b's.
bool aliases(const StridedArray& a, const StridedArray& b, std::int64_t distance = 0);
bool aliases(const Tensor& a, const Tensor& b);

/// Whether two indices reach one element.
bool aliases_itself(const Dims& shape, const Dims& strides);

}  // namespace tilery::detail
