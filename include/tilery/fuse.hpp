// ty::fuse: a function over Exprs becomes one over Tensors, run as the fewest kernels it fits in.
//
//   auto bias_relu = ty::fuse([](ty::Expr x, ty::Expr b) { return ty::relu(x + b); });
//   ty::Tensor y = bias_relu(x, b);
//   bias_relu(x, 0.5, {.out = y, .stream = stream});
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <tilery/operators/call.hpp>

namespace tilery {

/// `Result` is a Tensor, or a std::array of them.
template <class Result>
struct CallOptions {
  Result out = {};
  Stream stream = nullptr;
};

namespace detail {

using Tracer = std::function<std::vector<Expr>(std::span<const Expr>)>;
std::shared_ptr<const Function> make_function(std::string name, std::size_t count, Tracer tracer);

/// One argument of a fused function or a plan.
struct Passed {
  template <class T>
    requires requires(const T& value) { to_argument(value); }
  Passed(const T& value) : argument(to_argument(value)) {}

  Argument argument;
};

template <class T, std::size_t>
using Repeated = T;

inline std::span<Tensor> as_span(Tensor& result) { return {&result, 1}; }
inline std::span<Tensor> as_span(std::span<Tensor> results) { return results; }

/// Fixed parameters, because options in braces cannot follow a deduced pack.
template <class Callable, class Result, class Indices>
struct CallWith;

template <class Callable, class Result, std::size_t... Index>
struct CallWith<Callable, Result, std::index_sequence<Index...>> {
  Result operator()(Repeated<Passed, Index>... arguments,
                    const CallOptions<Result>& options = {}) const {
    const std::array<Argument, sizeof...(Index)> list = {arguments.argument...};
    Result result = options.out;
    static_cast<const Callable&>(*this).call(list, as_span(result), options.stream);
    return result;
  }
};

template <class Returned>
struct TensorsFor {
  using Type = std::array<Tensor, std::tuple_size_v<Returned>>;
};
template <>
struct TensorsFor<Expr> {
  using Type = Tensor;
};

}  // namespace detail

/// Takes `Count` tensors and numbers, and then CallOptions. Any number of threads may call one.
template <class Result, std::size_t Count>
class Fused
    : public detail::CallWith<Fused<Result, Count>, Result, std::make_index_sequence<Count>> {
 public:
  /// Made by `fuse`.
  explicit Fused(std::shared_ptr<const detail::Function> traced) : function_(std::move(traced)) {}

  [[nodiscard]] const std::shared_ptr<const detail::Function>& traced_() const { return function_; }

 private:
  friend detail::CallWith<Fused, Result, std::make_index_sequence<Count>>;

  void call(std::span<const detail::Argument> arguments, std::span<Tensor> results,
            Stream stream) const {
    detail::invoke(*function_, arguments, results, stream);
  }

  std::shared_ptr<const detail::Function> function_;
};

namespace detail {

template <class Body, std::size_t... Index>
auto fuse_with(Body body, std::string name, std::index_sequence<Index...> /*indices*/) {
  using Returned = std::invoke_result_t<const Body&, Repeated<const Expr&, Index>...>;
  auto tracer = [body = std::move(body)](std::span<const Expr> arguments) -> std::vector<Expr> {
    if constexpr (std::is_same_v<Returned, Expr>) {
      return {body(arguments[Index]...)};
    } else {
      return std::apply([](const auto&... each) { return std::vector<Expr>{each...}; },
                        body(arguments[Index]...));
    }
  };
  return Fused<typename TensorsFor<Returned>::Type, sizeof...(Index)>(
      make_function(std::move(name), sizeof...(Index), std::move(tracer)));
}

template <class Returned, class... Parameter>
constexpr auto indices_of(const std::function<Returned(Parameter...)>* /*signature*/) {
  return std::index_sequence_for<Parameter...>{};
}

}  // namespace detail

/// `body` takes Exprs, and returns one or a tuple, pair or array of them. It runs only when it
/// meets new shapes or dtypes, so a number that is to change must be an argument, not a capture.
/// `name` appears in errors and in profilers.
template <class Body>
auto fuse(Body body, std::string name = "fused") {
  using Signature = decltype(std::function(body));
  return detail::fuse_with(std::move(body), std::move(name),
                           detail::indices_of(static_cast<const Signature*>(nullptr)));
}

}  // namespace tilery
