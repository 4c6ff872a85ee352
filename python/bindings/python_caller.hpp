// PythonCaller: reads a call's Python arguments as an operator's parameters say, and makes its
// results with their library.
#pragma once

#include <nanobind/nanobind.h>

#include <forward_list>
#include <list>
#include <optional>
#include <vector>

#include <tilery/plan.hpp>

#include "bindings/exchange.hpp"
#include "exec/caller.hpp"
#include "ops/operator.hpp"

namespace tilery::python {

/// What a Spec becomes: a tensor with no memory.
struct Placeholder {
  Tensor tensor;
};

class PythonCaller final : public detail::Caller {
 public:
  /// `given` has one object for each parameter. `out` may be None.
  PythonCaller(const detail::Operator& definition, const nb::args& given, nb::handle out,
               Purpose purpose = Purpose::call);

  const Tensor& allocate(std::size_t index, const detail::StridedArray& type,
                         Device device) override;
  void* workspace(std::size_t bytes, Device device) override;
  void wait_for(const std::function<void()>& work) override;

  /// Once the work is queued. Several results are a tuple.
  nb::object finish() {
    return more_results_.empty() ? exchange_.finish(std::move(result_.value())) : finish_all();
  }

 private:
  /// Few operators have more, and those of the others go on the heap.
  static constexpr std::size_t usual_count = 4;

  void read_outs(nb::handle sequence);
  nb::object finish_all();
  detail::Argument read(const detail::Parameter& parameter, nb::handle object,
                        const nb::args& given);
  detail::Argument read_array(const detail::Parameter& parameter, nb::handle object);
  [[nodiscard]] Scalar read_number(const detail::Parameter& parameter, nb::handle object,
                                   bool whole) const;
  detail::Argument read_text(const detail::Parameter& parameter, nb::handle object);
  [[noreturn]] void refuse(const detail::Parameter& parameter, const char* rule,
                           nb::handle object) const;

  const detail::Operator& definition_;
  bool planning_;
  Exchange exchange_;
  std::array<detail::Argument, usual_count> usual_arguments_;
  std::array<std::optional<Tensor>, usual_count> usual_tensors_;
  std::size_t tensor_count_ = 0;
  std::vector<detail::Argument> more_arguments_;
  std::forward_list<Tensor> more_tensors_;
  std::optional<Dims> axes_;
  std::forward_list<Dims> more_axes_;
  nb::object kept_;  ///< What an argument borrows from, if not from the caller's own object.
  std::optional<Array> result_;
  std::list<Array> more_results_;
  std::vector<Tensor> several_outs_;
};

/// What is behind a Python plan, of an operator or of a fused function. `stream`, if not 0, is
/// the current one where Specs leave no array to ask.
detail::PlannedCall* plan_call(std::shared_ptr<const detail::Function> function,
                               const detail::Caller& caller, const nb::dict& choices);

/// What a name, a torch or NumPy dtype, or a NumPy scalar type calls itself.
nb::str dtype_name(nb::handle object);

}  // namespace tilery::python
