// The order of axes in memory.
#pragma once

#include <span>

#include <tilery/dims.hpp>

namespace tilery::detail {

/// The axes from slowest to fastest. The first of `strides` that tells two axes apart decides
/// between them, and a stride of 0 has no say. This is PyTorch's rule.
Dims memory_order(const Dims& shape, std::span<const Dims> strides);

/// Compact strides in that order.
Dims compact_strides_like(const Dims& shape, std::span<const Dims> strides);

}  // namespace tilery::detail
