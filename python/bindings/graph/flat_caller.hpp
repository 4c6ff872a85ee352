// FlatCaller: a call from Python whose arguments are a flat list of arrays and numbers, and which
// may have several results.
#pragma once

#include <array>
#include <list>
#include <memory_resource>
#include <vector>

#include "bindings/exchange.hpp"
#include "exec/caller.hpp"
#include "graph/function.hpp"

namespace tilery::python {

/// A Function, with its arguments' names at hand.
struct FlatFunction {
  FlatFunction(std::shared_ptr<const detail::Function> wrapped, std::size_t count);

  std::shared_ptr<const detail::Function> function;
  std::vector<std::string> names;
};

class FlatCaller final : public detail::Caller {
 public:
  /// An argument that is no array or number is absent. `out` is None, or has an item for each
  /// result: its array, or the shape, strides and dtype's name of one that is to be made.
  FlatCaller(const FlatFunction& callee, std::span<PyObject* const> given, nb::handle out,
             Purpose purpose = Purpose::call);

  const Tensor& allocate(std::size_t index, const detail::StridedArray& type,
                         Device device) override;
  void* workspace(std::size_t bytes, Device /*device*/) override {
    return exchange_.workspace(bytes);
  }
  void wait_for(const std::function<void()>& work) override {
    const nb::gil_scoped_release unlocked;
    work();
  }

  /// Call one of these once the work is queued.
  nb::list finish();
  nb::object finish_only() { return exchange_.finish(std::move(results_.front())); }

 private:
  Exchange exchange_;
  std::array<std::byte, 4096> stack_;  ///< Enough that a usual call allocates nothing.
  std::pmr::monotonic_buffer_resource memory_{stack_.data(), stack_.size()};
  std::pmr::vector<detail::Argument> arguments_{&memory_};
  /// The inputs and then the outs. It never grows past its reserve.
  std::pmr::vector<Tensor> tensors_{&memory_};
  std::pmr::list<Array> results_{&memory_};
};

}  // namespace tilery::python
