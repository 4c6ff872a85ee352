// The views of a tensor: other shapes and strides over the same memory.
#include <algorithm>
#include <optional>

#include <tilery/tensor.hpp>

#include "runtime/message.hpp"
#include "runtime/strides.hpp"

namespace tilery {

using detail::throw_error;

int Tensor::checked(const char* function, std::int64_t axis) const {
  require_defined(function);
  if (axis < -rank() || axis >= rank()) {
    throw_error(Error::Kind::value, function, ": axis ", axis, " is out of range for the shape ",
                shape_);
  }
  return static_cast<int>(axis < 0 ? axis + rank() : axis);
}

Tensor Tensor::as_strided(const Dims& shape, const Dims& strides, std::int64_t offset) const {
  require_defined("as_strided");
  const auto* data = static_cast<const std::byte*>(data_);
  if (data != nullptr) data += offset * size_of(dtype_);
  return from_pointer(data, shape, strides, dtype_, device_, owner_);
}

Tensor Tensor::slice(int axis, std::int64_t start, std::int64_t stop, std::int64_t step) const {
  axis = checked("slice", axis);
  if (step <= 0)
    throw_error(Error::Kind::value, "slice: the step must be positive, but got ", step);
  const std::int64_t extent = shape_[axis];
  start = std::clamp<std::int64_t>(start < 0 ? start + extent : start, 0, extent);
  stop = std::clamp<std::int64_t>(stop < 0 ? stop + extent : stop, 0, extent);
  Dims shape = shape_;
  Dims strides = strides_;
  shape[axis] = stop > start ? (stop - start - 1) / step + 1 : 0;
  if (shape[axis] > 1) strides[axis] *= step;
  return as_strided(shape, strides, size_ > 0 && stop > start ? start * strides_[axis] : 0);
}

Tensor Tensor::reshape(const Dims& shape) const {
  require_defined("reshape");
  Dims new_shape = shape;
  auto* inferred = std::ranges::find(new_shape, -1);
  if (inferred != new_shape.end()) *inferred = 1;
  std::int64_t size = 1;
  bool valid = true;
  for (const std::int64_t extent : new_shape) {
    valid = valid && extent >= 0 && !__builtin_mul_overflow(size, extent, &size);
  }
  if (valid && inferred != new_shape.end()) {
    valid = size > 0;
    *inferred = valid ? size_ / size : 0;
    size *= *inferred;
  }
  if (!valid || size != size_) {
    throw_error(Error::Kind::value, "reshape: the number of elements must stay the same, but got ",
                shape, " for the shape ", shape_);
  }
  const std::optional<Dims> strides = detail::reshaped_strides(shape_, strides_, new_shape);
  if (!strides) {
    throw_error(Error::Kind::value, "reshape: no view of the shape ", shape_, " with the strides ",
                strides_, " has the shape ", shape, "; copy it to a contiguous tensor first");
  }
  return as_strided(new_shape, *strides);
}

Tensor Tensor::permute(const Dims& axes) const {
  Dims shape;
  Dims strides;
  unsigned seen = 0;
  for (const std::int64_t given : axes) {
    const int axis = checked("permute", given);
    seen |= 1U << axis;
    shape.push_back(shape_[axis]);
    strides.push_back(strides_[axis]);
  }
  if (axes.size() != rank() || seen + 1 != 1U << rank()) {
    throw_error(Error::Kind::value, "permute: each axis of the shape ", shape_,
                " must be named once, but got ", axes);
  }
  return as_strided(shape, strides);
}

}  // namespace tilery
