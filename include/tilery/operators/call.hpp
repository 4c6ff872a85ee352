// How the typed operators, plans and fused functions hand their arguments to the compiled library.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>
#include <variant>

#include <tilery/operators/options.hpp>

namespace tilery::detail {

class Function;

/// A number that decides what is computed, such as an axis, and is no run-time value.
struct Fixed {
  Scalar value;
};

/// One argument, borrowed for the length of a call. The first alternative is an absent one.
using Argument = std::variant<std::monostate, const Tensor*, const Expr*, Scalar, Fixed,
                              const Dims*, std::string_view>;

inline Argument to_argument(std::nullopt_t /*absent*/) { return {}; }
inline Argument to_argument(const Tensor& x) { return x.defined() ? Argument(&x) : Argument(); }
inline Argument to_argument(const Expr& x) { return &x; }
inline Argument to_argument(Fixed x) { return x; }
inline Argument to_argument(const std::optional<std::int64_t>& x) {
  return x ? Argument(Fixed{*x}) : Argument();
}
inline Argument to_argument(const Axes& x) {
  return x.listed_ ? Argument(&*x.listed_) : Argument();
}
inline Argument to_argument(std::string_view x) { return x; }
inline Argument to_argument(DType x) { return name_of(x); }
template <std::convertible_to<Scalar> Number>
Argument to_argument(const Number& x) {
  return Scalar(x);
}
inline Argument to_argument(const Value& x) {
  if (const Scalar* number = x.number()) return *number;
  if (const Tensor* tensor = x.tensor()) return tensor;
  if (const Expr* expression = x.expression()) return expression;
  return {};
}

/// Throws, listing the names, if there is no such operator.
const Function& find_operator(std::string_view name);

/// Fills `results`, which has one entry for each: all undefined, or all to be written in place.
void invoke(const Function& function, std::span<const Argument> arguments,
            std::span<Tensor> results, Stream stream);

/// Adds an operator to a graph. `out` must be undefined.
Expr record(const Function& function, std::span<const Argument> arguments, const Tensor& out);

template <class T>
concept TensorOrExpr = std::is_same_v<T, Tensor> || std::is_same_v<T, Expr>;

/// Tensors or Exprs, and numbers, but not numbers alone.
template <class... T>
concept TensorsOrExprs =
    (TensorOrExpr<T> || ...) && ((TensorOrExpr<T> || std::convertible_to<T, Scalar>) && ...);

template <class... T>
using ResultOf = std::conditional_t<(std::is_same_v<T, Expr> || ...), Expr, Tensor>;

template <class Result>
Result call_with(const Function& function, std::span<const Argument> arguments, const Tensor& out,
                 Stream stream) {
  if constexpr (std::is_same_v<Result, Expr>) {
    return record(function, arguments, out);
  } else {
    Tensor result = out;
    invoke(function, arguments, {&result, 1}, stream);
    return result;
  }
}

template <std::size_t Size>
struct OperatorName {
  constexpr OperatorName(const char (&name)[Size]) { std::copy_n(name, Size, text.data()); }

  std::array<char, Size> text = {};
};

/// `arguments` are in the order of the operator's row in the table.
template <OperatorName Name, class... T>
ResultOf<T...> call_operator(const auto& options, const T&... arguments) {
  static const Function& function = find_operator(Name.text.data());
  const std::array<Argument, sizeof...(T)> list = {to_argument(arguments)...};
  return call_with<ResultOf<T...>>(function, list, options.out, options.stream);
}

}  // namespace tilery::detail
