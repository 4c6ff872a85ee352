// Lanes<V>: the few operations in which a scalar and a SIMD batch differ. Every function object in
// math/ is written once on top of them. Scalars are served here, batches by the SIMD adapter.
#pragma once

#include <tilery/core/config.hpp>
#include <tilery/core/floats.hpp>
#include <tilery/core/traits.hpp>

// The C maths library without its header: CUDA declares it unasked, and hosts have builtins.
#if defined(__CUDACC__)
#define TILERY_DETAIL_LIBM(name) ::name
#else
#define TILERY_DETAIL_LIBM(name) __builtin_##name
#endif

namespace tilery::detail {

#if defined(__CUDA_ARCH__) || defined(__FMA__) || defined(__AVX512F__) || defined(__aarch64__)
inline constexpr bool has_fast_fma = true;
#else
inline constexpr bool has_fast_fma = false;
#endif

/// Base of a function object that also takes batches of the listed element types.
template <class... Elements>
struct Batched {
  template <class T>
  static constexpr bool takes_batches_of = is_one_of<T, Elements...>;
};

template <class T>
inline constexpr bool is_integral = is_integer<T> || is_same<T, bool>;

template <class T>
struct Lanes {
  static_assert(!is_narrow_float<T>, "widen a narrow float before computing with it");
  using Element = T;
  using Word = Bits<sizeof(T)>;

  TILERY_KERNEL static T select(bool condition, T a, T b) { return condition ? a : b; }
  /// `a` if it is greater, else `b`: so `b` for a tie or a NaN.
  TILERY_KERNEL static T greater_else(T a, T b) { return a > b ? a : b; }
  TILERY_KERNEL static T less_else(T a, T b) { return a < b ? a : b; }
  TILERY_KERNEL static T divide(T a, T b) { return a / b; }
  TILERY_KERNEL static Word to_word(T x) { return bit_cast<Word>(x); }
  TILERY_KERNEL static T from_word(Word word) { return bit_cast<T>(word); }

  /// a * b + c, fused where the hardware can.
  TILERY_KERNEL static T mul_add(T a, T b, T c) { return has_fast_fma ? fma(a, b, c) : a * b + c; }

#define TILERY_DETAIL_ROW(name)                        \
  template <class... More>                             \
  TILERY_KERNEL static T name(T x, More... more) {     \
    static_assert(is_float<T>, #name " needs floats"); \
    if constexpr (is_same<T, float>) {                 \
      return TILERY_DETAIL_LIBM(name##f)(x, more...);  \
    } else {                                           \
      return TILERY_DETAIL_LIBM(name)(x, more...);     \
    }                                                  \
  }
  // clang-format off
  TILERY_DETAIL_ROW(fabs)  TILERY_DETAIL_ROW(copysign) TILERY_DETAIL_ROW(fma)   TILERY_DETAIL_ROW(fmod)
  TILERY_DETAIL_ROW(floor) TILERY_DETAIL_ROW(ceil)     TILERY_DETAIL_ROW(trunc) TILERY_DETAIL_ROW(rint)
  TILERY_DETAIL_ROW(sqrt)  TILERY_DETAIL_ROW(pow)      TILERY_DETAIL_ROW(erf)   TILERY_DETAIL_ROW(erfc)
  TILERY_DETAIL_ROW(exp)   TILERY_DETAIL_ROW(exp2)     TILERY_DETAIL_ROW(expm1)
  TILERY_DETAIL_ROW(log)   TILERY_DETAIL_ROW(log2)     TILERY_DETAIL_ROW(log10) TILERY_DETAIL_ROW(log1p)
  TILERY_DETAIL_ROW(sin)   TILERY_DETAIL_ROW(cos)      TILERY_DETAIL_ROW(tan)   TILERY_DETAIL_ROW(atan2)
  TILERY_DETAIL_ROW(sinh)  TILERY_DETAIL_ROW(cosh)     TILERY_DETAIL_ROW(tanh)
  // clang-format on
#undef TILERY_DETAIL_ROW
};

template <class V>
using ElementOf = typename Lanes<V>::Element;

/// `value` in every lane.
template <class V>
TILERY_KERNEL V splat(double value) {
  return V(static_cast<ElementOf<V>>(value));
}

/// c0 + c1 x + c2 x^2 + ..., by Horner's rule.
template <class V, class... Higher>
TILERY_KERNEL V polynomial([[maybe_unused]] V x, double c0, Higher... higher) {
  if constexpr (sizeof...(Higher) == 0) {
    return splat<V>(c0);
  } else {
    return Lanes<V>::mul_add(polynomial(x, higher...), x, splat<V>(c0));
  }
}

}  // namespace tilery::detail
