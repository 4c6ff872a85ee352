// StridedArray: the one description of an array in memory, from a call's arguments down to the
// operands of a kernel.
#pragma once

#include <cstdint>
#include <numeric>

#include <tilery/dims.hpp>
#include <tilery/dtype.hpp>

#include "graph/index_map.hpp"

namespace tilery::detail {

/// As a buffer: the scratch memory that the kernels of one candidate share.
inline constexpr int in_scratch = -1;
/// As a buffer: none. Each element's value is its own offset, which is how a kernel gets positions.
inline constexpr int no_memory = -2;

/// The offset and the strides count elements, and may be 0 or negative.
struct StridedArray {
  DType dtype = DType::float32;
  Dims shape = {};
  Dims strides = {};
  int alignment = 16;  ///< Bytes, 16 at most, that divide the buffer's address.
  int buffer = 0;      ///< A call's buffers are its arguments, its outputs, then its temporaries.
  std::int64_t offset = 0;  ///< From the buffer's address to the element at index zero.

  /// Bytes, 16 at most, that divide the address of the element at index zero.
  [[nodiscard]] int start_alignment() const {
    return static_cast<int>(std::gcd(alignment, offset * size_of(dtype)));
  }

  /// The elements that `map` picks for the indices of `extents`.
  [[nodiscard]] StridedArray viewed(const Dims& extents, const IndexMap& map) const {
    return {dtype, extents, map.strides(strides), alignment, buffer, offset + map.offset(strides)};
  }

  /// With an extent of 1 wherever it is broadcast.
  [[nodiscard]] StridedArray distinct() const {
    StridedArray result = *this;
    for (int axis = 0; axis < shape.size(); ++axis) {
      if (strides[axis] == 0 && shape[axis] > 1) result.shape[axis] = 1;
    }
    return result;
  }

  [[nodiscard]] StridedArray permuted(const Dims& order) const {
    StridedArray result = *this;
    for (int place = 0; place < order.size(); ++place) {
      result.shape[place] = shape[static_cast<int>(order[place])];
      result.strides[place] = strides[static_cast<int>(order[place])];
    }
    return result;
  }

  /// Of its distinct elements.
  [[nodiscard]] std::int64_t bytes() const {
    return element_count(distinct().shape) * size_of(dtype);
  }

  friend bool operator==(const StridedArray&, const StridedArray&) = default;
};

}  // namespace tilery::detail
