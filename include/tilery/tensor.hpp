// Tensor: a strided array on the host or a GPU, which owns its memory or views the caller's.
#pragma once

#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>

#include <tilery/core/error.hpp>
#include <tilery/core/stream.hpp>
#include <tilery/device.hpp>
#include <tilery/dims.hpp>
#include <tilery/dtype.hpp>

namespace tilery {

/// A handle, like a pointer: copies and views share the elements and keep them alive, and `const`
/// does not protect them. Strides count elements, and may be zero or negative. Negative axes count
/// from the end.
class Tensor {
 public:
  /// No tensor at all, as for an option that is left out.
  Tensor() = default;
  Tensor(const Tensor&) = default;
  Tensor& operator=(const Tensor&) = default;
  /// Leaves `other` undefined.
  Tensor(Tensor&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)),
        owner_(std::move(other.owner_)),
        size_(std::exchange(other.size_, 0)),
        device_(other.device_),
        dtype_(other.dtype_),
        defined_(std::exchange(other.defined_, false)),
        shape_(other.shape_),
        strides_(other.strides_) {}
  Tensor& operator=(Tensor&& other) noexcept {
    data_ = std::exchange(other.data_, nullptr);
    owner_ = std::exchange(other.owner_, nullptr);
    size_ = std::exchange(other.size_, 0);
    device_ = other.device_;
    dtype_ = other.dtype_;
    defined_ = std::exchange(other.defined_, false);
    shape_ = other.shape_;
    strides_ = other.strides_;
    return *this;
  }
  ~Tensor() = default;

  /// Uninitialised and contiguous.
  static Tensor empty(const Dims& shape, DType dtype = DType::float32, Device device = {});

  /// Views memory that must outlive the tensor, unless `owner` keeps it alive. `data` is the
  /// element at index zero, and is aligned to the element size.
  static Tensor from_pointer(const void* data, const Dims& shape, const Dims& strides, DType dtype,
                             Device device = {}, std::shared_ptr<void> owner = {});
  static Tensor from_pointer(const void* data, const Dims& shape, DType dtype, Device device = {}) {
    return from_pointer(data, shape, row_major_strides(shape), dtype, device);
  }
  template <detail::TensorElement T>
  static Tensor from_pointer(const T* data, const Dims& shape, Device device = {}) {
    return from_pointer(data, shape, dtype_of<T>, device);
  }

  [[nodiscard]] bool defined() const { return defined_; }
  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] Device device() const { return device_; }
  [[nodiscard]] int rank() const { return shape_.size(); }
  [[nodiscard]] const Dims& shape() const { return shape_; }
  [[nodiscard]] const Dims& strides() const { return strides_; }
  [[nodiscard]] std::int64_t shape(int axis) const { return shape_[checked("shape", axis)]; }
  [[nodiscard]] std::int64_t stride(int axis) const { return strides_[checked("stride", axis)]; }
  /// The number of elements.
  [[nodiscard]] std::int64_t size() const { return size_; }
  [[nodiscard]] std::int64_t bytes() const { return size_ * size_of(dtype_); }
  [[nodiscard]] bool is_contiguous() const;

  [[nodiscard]] void* data() const { return data_; }
  /// Throws unless T is the tensor's element type.
  template <detail::TensorElement T>
  [[nodiscard]] T* data() const {
    require_dtype(dtype_of<T>);
    return static_cast<T*>(data_);
  }

  /// This tensor if it is there already. Otherwise a contiguous copy, made after the work queued on
  /// `stream` and complete on return.
  [[nodiscard]] Tensor to(Device device, Stream stream = nullptr) const;

  // Views: none of these copies an element.

  /// Indices start, start + step, ... before stop along `axis`. The bounds are read as Python reads
  /// them, and `step` is positive.
  [[nodiscard]] Tensor slice(int axis, std::int64_t start, std::int64_t stop,
                             std::int64_t step = 1) const;
  /// One extent may be -1. Throws if no strides can give that shape.
  [[nodiscard]] Tensor reshape(const Dims& shape) const;
  /// Axis i of the result is axis `axes[i]` of this tensor.
  [[nodiscard]] Tensor permute(const Dims& axes) const;
  /// Any view of the same memory, starting `offset` elements on. The caller keeps it in bounds.
  [[nodiscard]] Tensor as_strided(const Dims& shape, const Dims& strides,
                                  std::int64_t offset = 0) const;

 private:
  Tensor(const Dims& shape, const Dims& strides) : shape_(shape), strides_(strides) {}

  [[nodiscard]] int checked(const char* function, std::int64_t axis) const;
  void require_defined(const char* function) const;
  void require_dtype(DType wanted) const;

  void* data_ = nullptr;
  std::shared_ptr<void> owner_;
  std::int64_t size_ = 0;
  Device device_;
  DType dtype_ = DType::float32;
  bool defined_ = false;
  Dims shape_;
  Dims strides_;
};

}  // namespace tilery
