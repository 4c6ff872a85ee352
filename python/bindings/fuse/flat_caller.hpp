// FlatCaller: a call from Python whose arguments are a flat list of arrays and numbers, and which
// may have several results.
#pragma once

#include <deque>
#include <vector>

#include "api/caller.hpp"
#include "bindings/exchange.hpp"
#include "ops/function.hpp"

namespace tilery::python {

/// A Function, with its arguments' names at hand.
struct FlatFunction {
  FlatFunction(std::shared_ptr<const detail::Function> wrapped, std::size_t count);

  std::shared_ptr<const detail::Function> function;
  std::vector<std::string> names;
};

class FlatCaller final : public detail::Caller {
 public:
  /// What has no name, or is no array or number, is absent. `out` is None or a sequence. Only when
  /// `planning` may an array be a Placeholder.
  FlatCaller(const FlatFunction& callee, const nb::args& given, nb::handle out,
             bool planning = false);

  const Tensor& allocate(std::size_t index, const detail::ArrayType& type, Device device) override;
  void* workspace(std::size_t bytes, Device /*device*/) override {
    return exchange_.workspace(bytes);
  }
  void wait_for(const std::function<void()>& work) override {
    const nb::gil_scoped_release unlocked;
    work();
  }

  /// Once the work is queued.
  nb::list finish();

 private:
  Exchange exchange_;
  std::vector<detail::Argument> arguments_;
  std::vector<Tensor> tensors_;  ///< The inputs and then the outs. It never grows past its reserve.
  std::deque<Array> results_;
};

}  // namespace tilery::python
