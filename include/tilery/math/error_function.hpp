// The error function and GELU. xsimd's erf has only a float's accuracy, so batches of double are
// computed here, from Chebyshev fits.
#pragma once

#include <tilery/core/config.hpp>
#include <tilery/core/traits.hpp>
#include <tilery/math/exponential.hpp>
#include <tilery/math/lanes.hpp>

namespace tilery::detail::fn {

template <class V>
inline constexpr bool is_batch_of_double = is_same<ElementOf<V>, double> && !is_same<V, double>;

/// erf(x), for |x| <= 1.
template <class V>
V erf_near_zero(V x) {
  return Lanes<V>::mul_add(
      x,
      polynomial(x * x, 0.1283791670955126, -0.3761263890318375, 0.11283791670954879,
                 -0.026866170645076792, 0.0052239776248180145, -0.000854832698083379,
                 0.0001205533111164271, -1.4925595266831182e-05, 1.6461000484121368e-06,
                 -1.6350312701054695e-07, 1.4659775274047436e-08, -1.1372848856791674e-09,
                 5.957176147748911e-11),
      x);
}

/// erfc(x), for x >= 1. Beyond 30 it is 0.
template <class V>
V erfc_of_large(V x) {
  using L = Lanes<V>;
  x = L::less_else(splat<V>(30), x);
  const V inverse = L::divide(splat<V>(1), x + splat<V>(3));
  return Exp{}(-x * x) * inverse *
         polynomial((x - splat<V>(3)) * inverse, 1.0740069070883398, -0.8833944531698836,
                    0.5902283571041045, -0.3104672619005517, 0.11952776128709579,
                    -0.026827234625431243, -0.0012124166212492172, 0.00303406202403209,
                    -0.0005483097916531198, -0.00027677811595637464, 0.00010756251285367814,
                    3.039981777699266e-05, -1.7477186042062732e-05, -4.753856437824167e-06,
                    2.791339062942743e-06, 9.9883549270745e-07, -4.6396385229987023e-07,
                    -2.0364871709219803e-07, 9.643571706041669e-08);
}

/// 3 ulp.
struct Erf : Batched<float, double> {
  template <class T>
  TILERY_KERNEL T operator()(T x) const {
    using L = Lanes<T>;
    if constexpr (is_batch_of_double<T>) {
      const T size = L::fabs(x);
      const T one = splat<T>(1);
      return L::signed_like(x,
                            L::select(size < one, erf_near_zero(size), one - erfc_of_large(size)));
    } else {
      return L::erf(x);
    }
  }
};

/// Phi(x), the normal distribution function. For floats the error is at most 3 ulp of 1.
template <class T>
TILERY_KERNEL T normal_distribution(T x) {
  using L = Lanes<T>;
  if constexpr (is_same<T, double>) {
    return 0.5 * L::erfc(x * -0.707106781186547524401);
  } else if constexpr (is_batch_of_double<T>) {
    const T size = L::fabs(x) * splat<T>(0.707106781186547524401);
    const T one = splat<T>(1);
    const T tail =
        splat<T>(0.5) * L::select(size < one, one - erf_near_zero(size), erfc_of_large(size));
    return L::select(x > splat<T>(0), one - tail, tail);
  } else {
    // A fit to log2 Phi(-t), weighted by Phi(-t), that keeps falling for all t >= 0.
    const T exponent =
        polynomial(L::fabs(x), -1.0, -1.15110683, -0.459188104, -0.0525757335, 0.00720586115,
                   -0.00026752174, -0.000122995843, 2.41206453e-05, -1.39470035e-06);
    const T tail = exp2_of_negative(exponent);
    return L::select(x > splat<T>(0), splat<T>(1) - tail, tail);
  }
}

/// x Phi(x). The error is at most 4 ulp of the result or 3 ulp of x, whichever is more: the usual
/// 1 + erf loses as much for negative x.
struct Gelu : Batched<float, double> {
  template <class T>
  TILERY_KERNEL T operator()(T x) const {
    return x * normal_distribution(x);
  }
};

/// The derivative of Gelu, to 3 ulp of 1, in a third of the instructions that erf and exp take.
struct GeluSlope : Batched<float, double> {
  template <class T>
  TILERY_KERNEL T operator()(T x) const {
    const T scaled = x * splat<T>(0.398942280401432677940);
    if constexpr (is_same<ElementOf<T>, double>) {
      return normal_distribution(x) + scaled * Exp{}(x * x * splat<T>(-0.5));
    } else {
      return Lanes<T>::mul_add(scaled, exp2_of_negative(x * x * splat<T>(-0.5 * log2e)),
                               normal_distribution(x));
    }
  }
};

}  // namespace tilery::detail::fn
