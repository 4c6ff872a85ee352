// Arithmetic on strides: when a reshape is a view, and how far a view reaches.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include <tilery/dims.hpp>

namespace tilery::detail {

/// Strides that give the same elements, in the same row-major order, under `new_shape`, which has
/// as many elements as `shape`. Nothing if there are none.
std::optional<Dims> reshaped_strides(const Dims& shape, const Dims& strides, const Dims& new_shape);

/// The offsets of the first element in memory and of the one past the last.
struct Reach {
  std::int64_t begin = 0;
  std::int64_t end = 0;
};
Reach reach_of(std::span<const std::int64_t> shape, std::span<const std::int64_t> strides);

}  // namespace tilery::detail
