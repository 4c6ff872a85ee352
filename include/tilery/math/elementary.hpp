// Roots, powers, logarithms and other functions, from each platform's maths library. A bound is the
// greatest error in ulps, in float or double, on any back end.
#pragma once

#include <tilery/core/config.hpp>
#include <tilery/core/traits.hpp>
#include <tilery/math/arithmetic.hpp>
#include <tilery/math/lanes.hpp>

namespace tilery::detail::fn {

#define TILERY_DETAIL_ROW(Name, name, ...)                \
  struct Name : Batched<__VA_ARGS__> {                    \
    template <class T, class... More>                     \
    TILERY_KERNEL T operator()(T x, More... more) const { \
      return Lanes<T>::name(x, more...);                  \
    }                                                     \
  }
TILERY_DETAIL_ROW(Sqrt, sqrt, float, double);    // 0.5 ulp
TILERY_DETAIL_ROW(Expm1, expm1, float);          // 2 ulp
TILERY_DETAIL_ROW(Log, log, float, double);      // 2 ulp
TILERY_DETAIL_ROW(Log1p, log1p, float, double);  // 2 ulp
TILERY_DETAIL_ROW(Tan, tan, );                   // 4 ulp
TILERY_DETAIL_ROW(Atan2, atan2, );               // 3 ulp
TILERY_DETAIL_ROW(Sinh, sinh, );                 // 3 ulp
TILERY_DETAIL_ROW(Cosh, cosh, );                 // 3 ulp
TILERY_DETAIL_ROW(Erf, erf, float);              // 3 ulp
#undef TILERY_DETAIL_ROW

/// 2 ulp.
struct Rsqrt : Batched<float, double> {
  template <class T>
  TILERY_KERNEL T operator()(T x) const {
#if defined(__CUDA_ARCH__)
    if constexpr (is_same<T, float>) return ::rsqrtf(x);
    if constexpr (is_same<T, double>) return ::rsqrt(x);
#endif
    return Div{}(splat<T>(1), Sqrt{}(x));
  }
};

/// 4 ulp. Integers wrap, and a negative exponent truncates: it gives 0 unless the base is 1 or -1.
struct Pow {
  template <class T>
  TILERY_KERNEL T operator()(T base, T exponent) const {
    if constexpr (is_integral<T>) {
      if constexpr (is_signed_integer<T>) {
        if (exponent < 0 && base != 1 && base != -1) return 0;
      }
      T power(1);
      for (auto rest = Wrapping<T>(exponent); rest != 0; rest >>= 1) {
        if ((rest & 1) != 0) power = Mul{}(power, base);
        base = Mul{}(base, base);
      }
      return power;
    } else {
      return Lanes<T>::pow(base, exponent);
    }
  }
};

}  // namespace tilery::detail::fn
