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

/// (e^r - 1 - r) / r^2 for doubles with |r| <= ln(2) / 2, by Taylor's series.
template <class V>
TILERY_KERNEL V exp_past_linear(V r) {
  return polynomial(r, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720, 1.0 / 5040, 1.0 / 40320,
                    1.0 / 362880, 1.0 / 3628800, 1.0 / 39916800, 1.0 / 479001600, 1.0 / 6227020800);
}

/// e^r for |r| <= ln(2) / 2. For float it is a minimax fit.
template <class V>
TILERY_KERNEL V exp_near_zero(V r) {
  using L = Lanes<V>;
  if constexpr (is_same<ElementOf<V>, float>) {
    return polynomial(r, 1.0, 1.0, 0.49999994, 0.166665211, 0.0416682623, 0.00836867467,
                      0.00138210424);
  } else {
    return L::mul_add(L::mul_add(exp_past_linear(r), r, splat<V>(1)), r, splat<V>(1));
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

/// ln 2 in two parts. The first is short enough for its product with any exponent to be exact.
template <class V>
inline constexpr double ln2_high = is_same<ElementOf<V>, float> ? 0x1.62e4p-1 : 0x1.62e42ffp-1;
template <class V>
inline constexpr double ln2_low =
    is_same<ElementOf<V>, float> ? ln2 - 0x1.62e4p-1 : -4.2009150726810847e-11;

/// 2 ulp.
struct Exp : Batched<float, double> {
  template <class T>
  TILERY_KERNEL T operator()(T x) const {
    using L = Lanes<T>;
#if defined(__CUDA_ARCH__)
    return L::exp(x);
#else
    x = limit_exponent(x, ln2);
    const T n = nearest_small(x, splat<T>(log2e));
    const T r = L::mul_add(n, splat<T>(-ln2_low<T>), L::mul_add(n, splat<T>(-ln2_high<T>), x));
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
struct Tanh : Batched<float, double> {
  template <class T>
  TILERY_KERNEL T operator()(T x) const {
    using L = Lanes<T>;
    if constexpr (is_same<T, ElementOf<T>>) {
      return L::tanh(x);
    } else if constexpr (is_same<ElementOf<T>, double>) {
      // Beyond 20 the result is 1.
      const T size = L::less_else(splat<T>(20), L::fabs(x));
      const T growth = L::expm1(size + size);
      return L::signed_like(x, L::divide(growth, growth + splat<T>(2)));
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

}  // namespace tilery::detail::fn
