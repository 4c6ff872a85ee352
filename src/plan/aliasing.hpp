// Whether strided arrays share memory. Both answers are exact unless the search for one grows too
// long, and then they say yes.
#pragma once

#include <tilery/tensor.hpp>

namespace tilery::detail {

bool aliases(const Tensor& a, const Tensor& b);

/// Whether two indices reach one element.
bool aliases_itself(const Dims& shape, const Dims& strides);

}  // namespace tilery::detail
