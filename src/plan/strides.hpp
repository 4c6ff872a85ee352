// Reasoning about strides: the order of axes in memory, and how far they reach.
#pragma once

#include <cstdint>
#include <span>

#include <tilery/dims.hpp>

namespace tilery::detail {

/// The axes from slowest to fastest. The first of `strides` that tells two axes apart decides
/// between them, and a stride of 0 has no say. This is PyTorch's rule.
Dims memory_order(const Dims& shape, std::span<const Dims> strides);

/// Compact strides in that order.
Dims compact_strides_like(const Dims& shape, std::span<const Dims> strides);

/// The offsets of the first element in memory and of the one past the last.
struct Reach {
  std::int64_t begin = 0;
  std::int64_t end = 0;
};
Reach reach_of(std::span<const std::int64_t> shape, std::span<const std::int64_t> strides);

}  // namespace tilery::detail
