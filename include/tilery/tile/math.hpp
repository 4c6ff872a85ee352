// Mathematical functions of tiles and of scalars. Operands broadcast and promote as for the
// operators. docs/maths.md gives each function's accuracy.
#pragma once

#include <tilery/math/functions.hpp>
#include <tilery/math/rounding.hpp>
#include <tilery/tile/promotion.hpp>

namespace tilery {

namespace detail {

template <Rounding Mode, bool Flush>
struct FloatOption {};

template <class F>
TILERY_KERNEL F with_options(F f) {
  return f;
}

/// nearest_even is 0, so a sum finds the one mode that may differ from it.
template <class F, Rounding... Modes, bool... Flushes>
TILERY_KERNEL auto with_options(F /*f*/, FloatOption<Modes, Flushes>... /*options*/) {
  static_assert((int{!Flushes} + ...) <= 1, "give at most one rounding mode");
  return fn::Rounded<F, static_cast<Rounding>((static_cast<int>(Modes) + ...)), (Flushes || ...)>{};
}

template <class T>
inline constexpr bool is_float_option = false;
template <Rounding Mode, bool Flush>
inline constexpr bool is_float_option<FloatOption<Mode, Flush>> = true;

}  // namespace detail

TILERY_CONSTANT float infinity = detail::highest<float>();
TILERY_CONSTANT float not_a_number = detail::quiet_nan<float>();

// The ends of an element type's order, which are the infinities if it has them.
using detail::highest;
using detail::lowest;

/// The quotient rounded up, as for a count of tiles. `a` is not negative, and `b` is positive.
template <detail::Integer A, detail::Integer B>
TILERY_KERNEL constexpr auto ceil_divide(A a, B b) {
  return a / b + (a % b != 0 ? 1 : 0);
}

/// Options that may follow the operands of add, sub, mul, div, fma and sqrt.
namespace rounding {
TILERY_CONSTANT detail::FloatOption<detail::Rounding::nearest_even, false> nearest_even{};
TILERY_CONSTANT detail::FloatOption<detail::Rounding::toward_zero, false> toward_zero{};
TILERY_CONSTANT detail::FloatOption<detail::Rounding::down, false> down{};
TILERY_CONSTANT detail::FloatOption<detail::Rounding::up, false> up{};
}  // namespace rounding
TILERY_CONSTANT detail::FloatOption<detail::Rounding::nearest_even, true> flush_to_zero{};

#define TILERY_DETAIL_UNARY(name, applier, ...)           \
  template <detail::Numbers X>                            \
  TILERY_KERNEL auto name(const X& x) {                   \
    return detail::applier(detail::fn::__VA_ARGS__{}, x); \
  }
#define TILERY_DETAIL_BINARY(name, applier, ...)             \
  template <class A, class B>                                \
    requires(detail::Numbers<A, B>)                          \
  TILERY_KERNEL auto name(const A& a, const B& b) {          \
    return detail::applier(detail::fn::__VA_ARGS__{}, a, b); \
  }
#define TILERY_DETAIL_ROUNDED(name, applier, Function)                                      \
  template <class A, class B, class... Options>                                             \
    requires(detail::Numbers<A, B> && (detail::is_float_option<Options> && ...))            \
  TILERY_KERNEL auto name(const A& a, const B& b, Options... options) {                     \
    return detail::applier(detail::with_options(detail::fn::Function{}, options...), a, b); \
  }

TILERY_DETAIL_ROUNDED(add, apply, Add)
TILERY_DETAIL_ROUNDED(sub, apply, Sub)
TILERY_DETAIL_ROUNDED(mul, apply, Mul)
TILERY_DETAIL_ROUNDED(div, apply_real, Div)

template <class A, class B, class C, class... Options>
  requires(detail::Numbers<A, B, C> && (detail::is_float_option<Options> && ...))
TILERY_KERNEL auto fma(const A& a, const B& b, const C& c, Options... options) {
  return detail::apply(detail::with_options(detail::fn::Fma{}, options...), a, b, c);
}

template <detail::Numbers X, class... Options>
  requires(detail::is_float_option<Options> && ...)
TILERY_KERNEL auto sqrt(const X& x, Options... options) {
  return detail::apply_real(detail::with_options(detail::fn::Sqrt{}, options...), x);
}

TILERY_DETAIL_UNARY(abs, apply, Abs)
TILERY_DETAIL_UNARY(sign, apply, Sign)
TILERY_DETAIL_UNARY(floor, apply, Floor)
TILERY_DETAIL_UNARY(ceil, apply, Ceil)
TILERY_DETAIL_UNARY(trunc, apply, Trunc)
TILERY_DETAIL_UNARY(round, apply, Round)
TILERY_DETAIL_UNARY(isnan, apply, IsNan)
TILERY_DETAIL_UNARY(isinf, apply, IsInf)
TILERY_DETAIL_UNARY(isfinite, apply, IsFinite)
TILERY_DETAIL_UNARY(rsqrt, apply_real, Rsqrt)
TILERY_DETAIL_UNARY(exp, apply_real, Exp)
TILERY_DETAIL_UNARY(exp2, apply_real, Exp2)
TILERY_DETAIL_UNARY(expm1, apply_real, Expm1)
TILERY_DETAIL_UNARY(log, apply_real, Log)
TILERY_DETAIL_UNARY(log2, apply_real, Log2)
TILERY_DETAIL_UNARY(log10, apply_real, Log10)
TILERY_DETAIL_UNARY(log1p, apply_real, Log1p)
TILERY_DETAIL_UNARY(sin, apply_real, Sin)
TILERY_DETAIL_UNARY(cos, apply_real, Cos)
TILERY_DETAIL_UNARY(tan, apply_real, Tan)
TILERY_DETAIL_UNARY(sinh, apply_real, Sinh)
TILERY_DETAIL_UNARY(cosh, apply_real, Cosh)
TILERY_DETAIL_UNARY(tanh, apply_real, Tanh)
TILERY_DETAIL_UNARY(erf, apply_real, Erf)
TILERY_DETAIL_UNARY(sigmoid, apply_real, Sigmoid)
TILERY_DETAIL_UNARY(gelu, apply_real, Gelu)
TILERY_DETAIL_BINARY(maximum, apply_bound, Maximum)
TILERY_DETAIL_BINARY(minimum, apply_bound, Minimum)
TILERY_DETAIL_BINARY(clamp_min, apply_bound, ClampMin)
TILERY_DETAIL_BINARY(clamp_max, apply_bound, ClampMax)
TILERY_DETAIL_BINARY(floor_divide, apply, FloorDivide)
TILERY_DETAIL_BINARY(remainder, apply, Remainder)
TILERY_DETAIL_BINARY(pow, apply, Pow)
TILERY_DETAIL_BINARY(atan2, apply_real, Atan2)

/// The lower bound, then the upper.
template <detail::Numbers X, class Low, class High>
  requires(detail::Numbers<X, Low, High>)
TILERY_KERNEL auto clamp(const X& x, const Low& low, const High& high) {
  return clamp_max(clamp_min(x, low), high);
}

#define TILERY_DETAIL_COMPARISON(name, Function)                           \
  namespace ordered {                                                      \
  TILERY_DETAIL_BINARY(name, apply_exact, Ordered<detail::fn::Function>)   \
  }                                                                        \
  namespace unordered {                                                    \
  TILERY_DETAIL_BINARY(name, apply_exact, Unordered<detail::fn::Function>) \
  }

// Where an operand is NaN, ordered::less and its kin are false, and unordered::less true.
TILERY_DETAIL_COMPARISON(equal, Equal)
TILERY_DETAIL_COMPARISON(not_equal, NotEqual)
TILERY_DETAIL_COMPARISON(less, Less)
TILERY_DETAIL_COMPARISON(less_equal, LessEqual)
TILERY_DETAIL_COMPARISON(greater, Greater)
TILERY_DETAIL_COMPARISON(greater_equal, GreaterEqual)

/// Faster on a GPU, and less accurate.
namespace approx {
TILERY_DETAIL_UNARY(exp, apply_real, ApproxExp)
TILERY_DETAIL_UNARY(exp2, apply_real, ApproxExp2)
TILERY_DETAIL_UNARY(log, apply_real, ApproxLog)
TILERY_DETAIL_UNARY(log2, apply_real, ApproxLog2)
TILERY_DETAIL_UNARY(sqrt, apply_real, ApproxSqrt)
TILERY_DETAIL_UNARY(rsqrt, apply_real, ApproxRsqrt)
TILERY_DETAIL_UNARY(sin, apply_real, ApproxSin)
TILERY_DETAIL_UNARY(cos, apply_real, ApproxCos)
TILERY_DETAIL_UNARY(tanh, apply_real, ApproxTanh)
TILERY_DETAIL_UNARY(sigmoid, apply_real, ApproxSigmoid)
TILERY_DETAIL_BINARY(div, apply_real, ApproxDiv)
}  // namespace approx

#undef TILERY_DETAIL_COMPARISON
#undef TILERY_DETAIL_ROUNDED
#undef TILERY_DETAIL_BINARY
#undef TILERY_DETAIL_UNARY

}  // namespace tilery
