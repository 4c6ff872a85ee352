// What the operators' options are made of.
#pragma once

#include <concepts>
#include <initializer_list>
#include <optional>
#include <utility>
#include <variant>

#include <tilery/core/stream.hpp>
#include <tilery/dims.hpp>
#include <tilery/expr.hpp>
#include <tilery/scalar.hpp>
#include <tilery/tensor.hpp>

namespace tilery {

/// What every operator takes. An operator with more options lists its own first, then these two.
struct Options {
  Tensor out = {};  ///< Written and returned, instead of a new tensor.
  Stream stream = nullptr;
};

/// An optional operand: nothing, a number, a Tensor or an Expr.
class Value {
 public:
  Value() = default;
  Value(std::nullopt_t /*absent*/) {}
  Value(Scalar number) : held_(number) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  Value(T number) : held_(Scalar(number)) {}
  Value(const Tensor& tensor) {
    if (tensor.defined()) held_ = tensor;
  }
  Value(Expr expression) : held_(std::in_place_type<Expr>, std::move(expression)) {}

  // Each is null unless that is what the value holds.
  [[nodiscard]] const Scalar* number() const { return std::get_if<Scalar>(&held_); }
  [[nodiscard]] const Tensor* tensor() const { return std::get_if<Tensor>(&held_); }
  [[nodiscard]] const Expr* expression() const { return std::get_if<Expr>(&held_); }

 private:
  std::variant<std::monostate, Scalar, Tensor, Expr> held_;
};

/// One axis, several, or by default all of them.
struct Axes {
  Axes() = default;
  Axes(std::integral auto axis) : listed_(Dims{static_cast<std::int64_t>(axis)}) {}
  Axes(std::initializer_list<std::int64_t> axes) : listed_(axes) {}
  Axes(const Dims& axes) : listed_(axes) {}

  std::optional<Dims> listed_;
};

}  // namespace tilery
