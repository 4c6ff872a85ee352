#include "runtime/strides.hpp"

#include <algorithm>

namespace tilery::detail {

std::optional<Dims> reshaped_strides(const Dims& shape, const Dims& strides,
                                     const Dims& new_shape) {
  Dims result = row_major_strides(new_shape);
  if (std::ranges::find(shape, 0) != shape.end()) return result;
  // Walk both shapes from the fastest axis. `left` indices, `stride` apart, remain of the run of
  // old axes that is being cut up; a new axis that does not divide them needs the run to go on.
  int old_axis = shape.size() - 1;
  std::int64_t left = 1;
  std::int64_t stride = 1;
  for (int axis = new_shape.size() - 1; axis >= 0; --axis) {
    for (; left % new_shape[axis] != 0; --old_axis) {
      if (shape[old_axis] == 1) continue;
      if (left == 1) stride = strides[old_axis];
      if (strides[old_axis] != left * stride) return std::nullopt;
      left *= shape[old_axis];
    }
    result[axis] = stride;
    stride *= new_shape[axis];
    left /= new_shape[axis];
  }
  return result;
}

Reach reach_of(std::span<const std::int64_t> shape, std::span<const std::int64_t> strides) {
  Reach reach{0, 1};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0) return {};
    (strides[axis] < 0 ? reach.begin : reach.end) += (shape[axis] - 1) * strides[axis];
  }
  return reach;
}

}  // namespace tilery::detail
