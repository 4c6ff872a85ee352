// Caller: one call's arguments, and the services that its side of the library provides.
#pragma once

#include <cstddef>
#include <functional>
#include <span>

#include <tilery/operators/call.hpp>

#include "graph/strided_array.hpp"

namespace tilery::detail {

class Caller {
 public:
  Caller() = default;
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;
  virtual ~Caller() = default;

  /// Makes result `index`, aligned as `type` says. It stays where it is until the call ends.
  virtual const Tensor& allocate(std::size_t index, const StridedArray& type, Device device) = 0;
  /// Aligned to 16, for work that is queued on `stream` before the call ends.
  virtual void* workspace(std::size_t bytes, Device device) = 0;
  /// Runs work that may take long, during which Python lets its other threads go on.
  virtual void wait_for(const std::function<void()>& work) { work(); }

  std::span<const Argument> arguments;
  std::span<const Tensor> outs;  ///< Empty, or one for each result.
  Stream stream = nullptr;
};

/// A caller in C++, which gets its results in `results`.
class NativeCaller final : public Caller {
 public:
  NativeCaller(std::span<const Argument> given, std::span<Tensor> results, Stream on);

  const Tensor& allocate(std::size_t index, const StridedArray& type, Device device) override;
  void* workspace(std::size_t bytes, Device device) override;

 private:
  std::span<Tensor> results_;
  std::shared_ptr<void> workspace_;
};

/// Extent 1 has stride 0 here, whatever the tensor says.
StridedArray type_of(const Tensor& tensor);

/// Bytes, 16 at most, that divide the address.
inline int alignment_of(const void* data) {
  const auto address = reinterpret_cast<std::uintptr_t>(data) | 16U;
  return static_cast<int>(address & -address);
}

/// A tensor with no memory behind it, for planning.
Tensor placeholder(const StridedArray& type, Device device);

}  // namespace tilery::detail
