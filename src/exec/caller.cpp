// Memory for calls from C++.
#include "exec/caller.hpp"

#include <algorithm>

#include "graph/index_map.hpp"
#include "runtime/memory.hpp"

namespace tilery::detail {

NativeCaller::NativeCaller(std::span<const Argument> given, std::span<Tensor> results, Stream on)
    : results_(results) {
  arguments = given;
  stream = on;
  if (std::ranges::any_of(results, &Tensor::defined)) outs = results;
}

const Tensor& NativeCaller::allocate(std::size_t index, const StridedArray& type, Device device) {
  const std::int64_t bytes = element_count(type.shape) * size_of(type.dtype);
  std::shared_ptr<void> memory = allocate_result(bytes, device, stream);
  const void* data = memory.get();
  results_[index] =
      Tensor::from_pointer(data, type.shape, type.strides, type.dtype, device, std::move(memory));
  return results_[index];
}

void* NativeCaller::workspace(std::size_t bytes, Device device) {
  workspace_ = allocate_scratch(bytes, device, stream);
  return workspace_.get();
}

StridedArray type_of(const Tensor& tensor) {
  StridedArray type{tensor.dtype(), tensor.shape(), tensor.strides(), alignment_of(tensor.data())};
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    if (type.shape[axis] == 1) type.strides[axis] = 0;
  }
  return type;
}

Tensor placeholder(const StridedArray& type, Device device) {
  alignas(32) static constexpr std::array<std::byte, 32> nowhere = {};
  return Tensor::from_pointer(&nowhere[type.alignment], type.shape, type.strides, type.dtype,
                              device);
}

}  // namespace tilery::detail
