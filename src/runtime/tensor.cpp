// Makes tensors, and moves them between devices.
#include <tilery/tensor.hpp>

#include <cstring>

#include "runtime/memory.hpp"
#include "runtime/message.hpp"

namespace tilery {
namespace {

using detail::throw_error;

std::int64_t count_elements(const Dims& shape) {
  // Extents of 0 are left out of the product, so that the strides of any accepted shape fit too.
  std::int64_t bytes = sizeof(double);
  bool empty = false;
  for (const std::int64_t extent : shape) {
    if (extent < 0) {
      throw_error(Error::Kind::value, "Tensor: no extent may be negative, but got ", shape);
    }
    if (extent == 0) {
      empty = true;
    } else if (__builtin_mul_overflow(bytes, extent, &bytes)) {
      throw_error(Error::Kind::value, "Tensor: the shape ", shape, " has 2^60 elements or more");
    }
  }
  return empty ? 0 : bytes / std::int64_t{sizeof(double)};
}

/// Writes a host tensor's elements from `axis` inwards in row-major order, and returns their end.
std::byte* pack(const Tensor& tensor, int axis, const std::byte* from, std::byte* to) {
  const int element = size_of(tensor.dtype());
  if (axis == tensor.rank()) return std::copy_n(from, element, to);
  const std::int64_t extent = tensor.shape()[axis];
  const std::int64_t stride = tensor.strides()[axis];
  if (axis + 1 == tensor.rank() && stride == 1) return std::copy_n(from, extent * element, to);
  for (std::int64_t i = 0; i < extent; ++i) {
    to = pack(tensor, axis + 1, from + i * stride * element, to);
  }
  return to;
}

/// A contiguous host copy. A GPU's strided tensor crosses the bus as the span that holds it.
Tensor packed_on_host(const Tensor& tensor, Stream stream) {
  const auto* from = static_cast<const std::byte*>(tensor.data());
  std::shared_ptr<void> staged;
  if (tensor.device().is_cuda()) {
    const detail::MemorySpan span = detail::memory_span(tensor);
    staged = detail::allocate(span.bytes, Device::cpu());
    detail::copy_bytes(staged.get(), Device::cpu(), span.begin, tensor.device(), span.bytes,
                       stream);
    from = static_cast<const std::byte*>(staged.get()) + (from - span.begin);
  }
  Tensor packed = Tensor::empty(tensor.shape(), tensor.dtype());
  pack(tensor, 0, from, static_cast<std::byte*>(packed.data()));
  return packed;
}

}  // namespace

Tensor Tensor::empty(const Dims& shape, DType dtype, Device device) {
  const auto bytes = static_cast<std::size_t>(count_elements(shape) * size_of(dtype));
  std::shared_ptr<void> memory = detail::allocate(bytes, device);
  const void* data = memory.get();
  return from_pointer(data, shape, row_major_strides(shape), dtype, device, std::move(memory));
}

Tensor Tensor::from_pointer(const void* data, const Dims& shape, const Dims& strides, DType dtype,
                            Device device, std::shared_ptr<void> owner) {
  Tensor tensor(shape, strides);
  tensor.size_ = count_elements(shape);
  if (shape.size() != strides.size()) {
    throw_error(Error::Kind::value, "Tensor: each axis needs one stride, but got the shape ", shape,
                " and the strides ", strides);
  }
  if (tensor.size_ > 0 && data == nullptr) {
    throw_error(Error::Kind::value, "Tensor: got a null pointer for the shape ", shape);
  }
  const auto low_bits = static_cast<std::uintptr_t>(size_of(dtype) - 1);
  if (tensor.size_ > 0 && (reinterpret_cast<std::uintptr_t>(data) & low_bits) != 0) {
    throw_error(Error::Kind::value, "Tensor: the address of ", dtype,
                " data must be a multiple of ", size_of(dtype));
  }
  tensor.data_ = const_cast<void*>(data);
  tensor.owner_ = std::move(owner);
  tensor.device_ = device;
  tensor.dtype_ = dtype;
  tensor.defined_ = true;
  return tensor;
}

bool Tensor::is_contiguous() const {
  std::int64_t stride = 1;
  for (int axis = rank() - 1; axis >= 0 && size_ > 0; --axis) {
    if (shape_[axis] != 1 && strides_[axis] != stride) return false;
    stride *= shape_[axis];
  }
  return true;
}

Tensor Tensor::to(Device device, Stream stream) const {
  require_defined("to");
  if (device == device_) return *this;
  if (size_ == 0) return empty(shape_, dtype_, device);
  // Between two GPUs the copy goes by way of the host, since one stream cannot serve both.
  const bool direct = is_contiguous() && (device.is_cpu() || device_.is_cpu());
  const Tensor source = direct ? *this : packed_on_host(*this, stream);
  if (source.device_ == device) return source;
  Tensor result = empty(shape_, dtype_, device);
  detail::copy_bytes(result.data_, device, source.data_, source.device_,
                     static_cast<std::size_t>(bytes()),
                     device.is_cuda() && device_.is_cuda() ? nullptr : stream);
  return result;
}

void Tensor::require_defined(const char* function) const {
  if (!defined_) throw_error(Error::Kind::value, function, ": the tensor is undefined");
}

void Tensor::require_dtype(DType wanted) const {
  if (wanted != dtype_) {
    throw_error(Error::Kind::type, "the tensor holds ", dtype_, ", but was read as ", wanted);
  }
}

}  // namespace tilery
