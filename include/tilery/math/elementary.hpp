// Roots, logarithms and other functions, from each platform's maths library. A bound is the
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
TILERY_DETAIL_ROW(Expm1, expm1, float, double);  // 2 ulp
TILERY_DETAIL_ROW(Log, log, float, double);      // 2 ulp
TILERY_DETAIL_ROW(Log1p, log1p, float, double);  // 2 ulp
TILERY_DETAIL_ROW(Tan, tan, );                   // 4 ulp
TILERY_DETAIL_ROW(Atan2, atan2, );               // 3 ulp
TILERY_DETAIL_ROW(Sinh, sinh, );                 // 3 ulp
TILERY_DETAIL_ROW(Cosh, cosh, );                 // 3 ulp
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

}  // namespace tilery::detail::fn
