// Expr: a value inside a fused function. Every operator takes and gives these as it does tensors,
// but only records what is to be computed.
#pragma once

#include <concepts>
#include <cstdint>
#include <memory>

#include <tilery/dims.hpp>
#include <tilery/dtype.hpp>
#include <tilery/scalar.hpp>

namespace tilery {

namespace detail {
struct Node;
struct ExprParts;
}  // namespace detail

class Expr {
 public:
  /// A number reaches the kernel at run time, so changing it compiles nothing.
  Expr(Scalar number);
  template <class T>
    requires std::is_arithmetic_v<T>
  Expr(T number) : Expr(Scalar(number)) {}

  /// What the value is rounded to if it is returned.
  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] const Dims& shape() const;
  [[nodiscard]] std::int64_t shape(int axis) const;
  [[nodiscard]] int rank() const { return shape().size(); }

  // As Tensor's, except that every reshape is allowed and `step` may be negative.
  [[nodiscard]] Expr slice(int axis, std::int64_t start, std::int64_t stop,
                           std::int64_t step = 1) const;
  [[nodiscard]] Expr reshape(const Dims& shape) const;
  [[nodiscard]] Expr permute(const Dims& axes) const;
  [[nodiscard]] Expr broadcast_to(const Dims& shape) const;

  friend Expr operator-(const Expr& x) { return apply("neg", x); }
  friend Expr operator~(const Expr& x) { return apply("bitwise_not", x); }
  friend Expr operator+(const Expr& x, const Expr& y) { return apply("add", x, y); }
  friend Expr operator-(const Expr& x, const Expr& y) { return apply("sub", x, y); }
  friend Expr operator*(const Expr& x, const Expr& y) { return apply("mul", x, y); }
  friend Expr operator/(const Expr& x, const Expr& y) { return apply("div", x, y); }
  friend Expr operator&(const Expr& x, const Expr& y) { return apply("bitwise_and", x, y); }
  friend Expr operator|(const Expr& x, const Expr& y) { return apply("bitwise_or", x, y); }
  friend Expr operator^(const Expr& x, const Expr& y) { return apply("bitwise_xor", x, y); }
  friend Expr operator==(const Expr& x, const Expr& y) { return apply("eq", x, y); }
  friend Expr operator!=(const Expr& x, const Expr& y) { return apply("ne", x, y); }
  friend Expr operator<(const Expr& x, const Expr& y) { return apply("lt", x, y); }
  friend Expr operator<=(const Expr& x, const Expr& y) { return apply("le", x, y); }
  friend Expr operator>(const Expr& x, const Expr& y) { return apply("gt", x, y); }
  friend Expr operator>=(const Expr& x, const Expr& y) { return apply("ge", x, y); }

 private:
  friend detail::ExprParts;

  Expr(std::shared_ptr<const detail::Node> node, DType dtype, bool weak)
      : node_(std::move(node)), dtype_(dtype), weak_(weak) {}

  static Expr apply(const char* name, const Expr& x);
  static Expr apply(const char* name, const Expr& x, const Expr& y);

  std::shared_ptr<const detail::Node> node_;
  DType dtype_;
  bool weak_;  ///< It is made of numbers alone.
};

}  // namespace tilery
