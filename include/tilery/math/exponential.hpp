// Exponentials and the activations built on them. Softmax and most activations spend their time
// here, so a CPU gets its own branch-free code, which is also right for subnormal results.
#pragma once

#include <tilery/core/config.hpp>
#include <tilery/core/traits.hpp>
#include <tilery/math/lanes.hpp>
#include <tilery/math/ptx.hpp>

namespace tilery::detail::fn {

/// The nearest whole number, for |x| < 2^22: the sum has no bits left for a fraction.
template <class V>
TILERY_KERNEL V nearest_small(V x, V factor) {
  const V anchor = splat<V>(is_same<ElementOf<V>, float> ? 0x1.8p23 : 0x1.8p52);
  return Lanes<V>::mul_add(x, factor, anchor) - anchor;
}

/// x * 2^n for whole n, with |n| at most twice the exponent's bias. 2^n itself may be out of range,
/// so it comes as two factors.
template <class V>
TILERY_KERNEL V scale(V x, V n) {
  using L = Lanes<V>;
  if constexpr (requires { L::scale(x, n); }) {
    return L::scale(x, n);
  } else {
    constexpr bool single = is_same<ElementOf<V>, float>;
    constexpr int fraction_bits = single ? 23 : 52;
    const auto exponents =
        L::to_word(n + splat<V>(single ? 0x1.8p23 + 2 * 127 : 0x1.8p52 + 2 * 1023));
    const auto first = exponents >> 1;
    return x * L::from_word(first << fraction_bits) *
           L::from_word((exponents - first) << fraction_bits);
  }
}

/// e^r for |r| <= ln(2) / 2: a minimax fit for float, Taylor's series for double.
template <class V>
TILERY_KERNEL V exp_near_zero(V r) {
  if constexpr (is_same<ElementOf<V>, float>) {
    return polynomial(r, 1.0, 1.0, 0.49999994, 0.166665211, 0.0416682623, 0.00836867467,
                      0.00138210424);
  } else {
    return polynomial(r, 1.0, 1.0, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720, 1.0 / 5040,
                      1.0 / 40320, 1.0 / 362880, 1.0 / 3628800, 1.0 / 39916800, 1.0 / 479001600,
                      1.0 / 6227020800);
  }
}

/// Keeps x / unit within the range of `scale`, and NaN as it is. At the lower end both factors are
/// zero, so a masked score of -inf costs no underflow, which is slow on some processors.
template <class V>
TILERY_KERNEL V limit_exponent(V x, double unit) {
  const double reach = unit * 2 * (is_same<ElementOf<V>, float> ? 127 : 1023);
  return Lanes<V>::less_else(splat<V>(reach), Lanes<V>::greater_else(splat<V>(-reach), x));
}

inline constexpr double ln2 = 0.693147180559945309417;
inline constexpr double log2e = 1.442695040888963407360;

/// 2 ulp.
struct Exp : Batched<float, double> {
  template <class T>
  TILERY_KERNEL T operator()(T x) const {
    using L = Lanes<T>;
#if defined(__CUDA_ARCH__)
    return L::exp(x);
#else
    // The high part of ln 2 is short enough for its product with n to be exact.
    constexpr bool single = is_same<ElementOf<T>, float>;
    constexpr double high = single ? 0x1.62e4p-1 : 0x1.62e42ffp-1;
    constexpr double low = single ? ln2 - high : -4.2009150726810847e-11;
    x = limit_exponent(x, ln2);
    const T n = nearest_small(x, splat<T>(log2e));
    const T r = L::mul_add(n, splat<T>(-low), L::mul_add(n, splat<T>(-high), x));
    return scale(exp_near_zero(r), n);
#endif
  }
};

/// 2 ulp.
struct Exp2 : Batched<float, double> {
  template <class T>
  TILERY_KERNEL T operator()(T x) const {
#if defined(__CUDA_ARCH__)
    return Lanes<T>::exp2(x);
#else
    x = limit_exponent(x, 1);
    const T n = nearest_small(x, splat<T>(1));
    return scale(exp_near_zero((x - n) * splat<T>(ln2)), n);
#endif
  }
};

/// 5 ulp; a subnormal result may be flushed to zero.
struct Sigmoid : Batched<float, double> {
  template <class T>
  TILERY_KERNEL T operator()(T x) const {
    const T denominator = splat<T>(1) + Exp{}(-x);
#if defined(__CUDA_ARCH__)
    if constexpr (is_same<T, float>) return ptx::reciprocal(denominator);
#endif
    return Lanes<T>::divide(splat<T>(1), denominator);
  }
};

/// 2^x for floats x <= 0, to 3 ulp, flushing subnormals: half the work of Exp2.
template <class V>
TILERY_KERNEL V exp2_of_negative(V x) {
#if defined(__CUDA_ARCH__)
  return ptx::exp2(x);
#else
  using L = Lanes<V>;
  x = L::greater_else(x, splat<V>(-127));
  const V anchor = splat<V>(0x1.8p23 + 127);
  const V biased = x + anchor;
  const V fraction = x - (biased - anchor);
  return polynomial(fraction, 1.0, 0.693147004, 0.240222469, 0.0555071123, 0.00967129599,
                    0.00132694317) *
         L::from_word(L::to_word(biased) << 23);
#endif
}

/// 3 ulp. xsimd's branches on the lanes' sizes, which activations make unpredictable.
struct Tanh : Batched<float> {
  template <class T>
  TILERY_KERNEL T operator()(T x) const {
    using L = Lanes<T>;
    if constexpr (is_same<T, ElementOf<T>>) {
      return L::tanh(x);
    } else {
      const T size = L::fabs(x);
      const T square = x * x;
      const T small = L::mul_add(size * square,
                                 polynomial(square, -0.333333164, 0.133327201, -0.0538945347,
                                            0.0214577932, -0.0076658125, 0.00174175669),
                                 size);
      const T decay = exp2_of_negative(size * splat<T>(-2 * log2e));
      const T large = splat<T>(1) - L::divide(decay + decay, splat<T>(1) + decay);
      return L::signed_like(x, L::select(size > splat<T>(0.75), large, small));
    }
  }
};

/// Phi(x), the normal distribution function. For floats the error is at most 3 ulp of 1.
template <class T>
TILERY_KERNEL T normal_distribution(T x) {
  using L = Lanes<T>;
  if constexpr (is_same<T, double>) {
    return 0.5 * L::erfc(x * -0.707106781186547524401);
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
struct Gelu : Batched<float> {
  template <class T>
  TILERY_KERNEL T operator()(T x) const {
    return x * normal_distribution(x);
  }
};

/// The derivative of Gelu, to 3 ulp of 1, in a third of the instructions that erf and exp take.
struct GeluSlope : Batched<float> {
  template <class T>
  TILERY_KERNEL T operator()(T x) const {
    const T scaled = x * splat<T>(0.398942280401432677940);
    if constexpr (is_same<T, double>) {
      return normal_distribution(x) + scaled * Exp{}(x * x * -0.5);
    } else {
      return Lanes<T>::mul_add(scaled, exp2_of_negative(x * x * splat<T>(-0.5 * log2e)),
                               normal_distribution(x));
    }
  }
};

}  // namespace tilery::detail::fn
