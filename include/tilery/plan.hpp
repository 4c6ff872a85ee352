// ty::plan: checks and compiles a call once, and gives something to call with nothing left to plan.
//
//   auto norm = ty::plan("rms_norm", {ty::Spec{{rows, 4096}, DType::bfloat16, gpu}, w, 1e-5});
//   norm(x, w, {.out = y, .stream = stream});
#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include <tilery/fuse.hpp>
#include <tilery/kernel.hpp>

namespace tilery {

/// Stands for a contiguous tensor that need not exist yet.
struct Spec {
  Dims shape = {};
  DType dtype = DType::float32;
  Device device = {};

  friend bool operator==(const Spec&, const Spec&) = default;
};

/// Launches the user's own kernel on an operator's tensors and numbers, and then its output.
using Replacement = std::function<void(std::span<const Value> arguments, Stream stream)>;

/// Launches `kernel` as `options` say, but on the stream of each call.
Replacement replacement(Kernel kernel, const KernelOptions& options);

struct PlanOptions {
  /// Time each way to run each kernel, and keep the fastest. TILERY_TUNE=1 turns it on everywhere.
  bool tune = false;
  std::map<std::string, Replacement, std::less<>> kernels = {};  ///< By operator name.
  Stream stream = nullptr;                                       ///< For tuning.
  /// The most bytes of workspace that the plan may take. It may then be slower, and if it cannot
  /// fit, planning throws. With no limit, speed alone decides.
  std::optional<std::int64_t> workspace_limit = {};
  /// The positions of tensor arguments whose contents the caller gives up. Once a call has read
  /// one, it may use that memory in place of workspace.
  std::vector<int> donated = {};
};

/// One kernel of a plan. This is for people to read: how a plan is partitioned may change in any
/// release.
struct PlannedKernel {
  std::string schedule;
  std::string configuration;
  std::int64_t bytes = 0;  ///< That it has to read and write.
  std::function<std::string()> source;
  std::string name = {};  ///< On a GPU, as a profiler shows it.
  /// On a GPU, one for each pass that the kernel is launched for.
  std::vector<Dims> grids = {};
  /// The buffers that it touches, such as "argument 0", "result 1" or "temporary 2".
  std::vector<std::string> reads = {};
  std::vector<std::string> writes = {};
};

namespace detail {

class PlannedCall;

/// An argument that a plan is made for, and that it keeps.
struct Planned {
  Planned(const Spec& spec);
  /// Keeps the layout and not the memory.
  Planned(const Tensor& tensor);
  Planned(std::nullopt_t /*absent*/) {}
  template <std::convertible_to<Scalar> Number>
  Planned(Number number) : held(Scalar(number)) {}
  Planned(const Axes& axes) {
    if (axes.listed_) held = *axes.listed_;
  }
  Planned(const char* text) : held(std::string(text)) {}
  Planned(DType dtype) : held(std::string(name_of(dtype))) {}
  explicit Planned(const Argument& argument);

  [[nodiscard]] Argument borrowed() const;

  std::variant<std::monostate, Tensor, Scalar, Fixed, Dims, std::string> held;
};

class PlanBase {
 public:
  PlanBase(std::shared_ptr<const Function> function, std::span<const Planned> arguments,
           const PlanOptions& options);
  PlanBase(std::string_view name, std::span<const Planned> arguments, const PlanOptions& options);

  /// Lists the kernels, each with its source.
  friend std::ostream& operator<<(std::ostream& stream, const PlanBase& plan);

  std::vector<PlannedKernel> kernels;
  std::vector<Spec> outputs;
  std::int64_t workspace_bytes = 0;

 protected:
  void call(std::span<const Argument> arguments, std::span<Tensor> results, Stream stream) const;

 private:
  explicit PlanBase(std::shared_ptr<const PlannedCall> planned);

  std::shared_ptr<const PlannedCall> planned_;
};

template <class Callable, class Result, class Counts>
struct CallWithUpTo;

template <class Callable, class Result, std::size_t... Count>
struct CallWithUpTo<Callable, Result, std::index_sequence<Count...>>
    : CallWith<Callable, Result, std::make_index_sequence<Count + 1>>... {
  using CallWith<Callable, Result, std::make_index_sequence<Count + 1>>::operator()...;
};

}  // namespace detail

/// Takes the arguments that it was planned for, and then CallOptions. Options at the end may be
/// left as planned. Strides and the values of numbers may change from call to call; shapes, dtypes
/// and the device may not. Any number of threads may call one.
template <class Result = Tensor, std::size_t Most = 16>
class Plan
    : public detail::PlanBase,
      public detail::CallWithUpTo<Plan<Result, Most>, Result, std::make_index_sequence<Most>> {
 public:
  using PlanBase::PlanBase;

 private:
  template <class, class, class>
  friend struct detail::CallWith;
};

/// `arguments` are in the order of the operator's Python signature, with std::nullopt for None.
inline Plan<> plan(std::string_view name, const std::vector<detail::Planned>& arguments,
                   const PlanOptions& options = {}) {
  return {name, arguments, options};
}

template <class Result, std::size_t Count>
auto plan(const Fused<Result, Count>& fused, const std::vector<detail::Planned>& arguments,
          const PlanOptions& options = {}) {
  return Plan<Result, std::max<std::size_t>(Count, 16)>(fused.traced_(), arguments, options);
}

}  // namespace tilery
