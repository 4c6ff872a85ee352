// Logarithms to the bases 2 and 10. They are exact at every power of their base, since programs
// round them down to count bits and digits. CUDA's own are not, so the exponent is taken out first.
#pragma once

#include <tilery/core/config.hpp>
#include <tilery/core/limits.hpp>
#include <tilery/core/traits.hpp>
#include <tilery/math/lanes.hpp>

namespace tilery::detail::fn {

/// A number as mantissa * 2^exponent.
template <class V>
struct Decomposed {
  V exponent;
  V mantissa;
};

/// The mantissa is from sqrt(1/2) to sqrt(2), where its logarithm is smallest. An x that is not
/// positive and finite is its own mantissa.
template <class V>
TILERY_KERNEL Decomposed<V> decompose(V x) {
  using L = Lanes<V>;
  constexpr bool single = is_same<ElementOf<V>, float>;
  constexpr int fraction_bits = single ? 23 : 52;
  const V zero = splat<V>(0);
  const auto one = L::to_word(splat<V>(1));
  const auto subnormal = x < splat<V>(single ? 0x1p-126 : 0x1p-1022);
  const auto bits = L::to_word(L::select(subnormal, x * splat<V>(0x1p64), x));
  // The sum carries into the exponent's field where the mantissa reaches sqrt(2).
  const auto biased = (bits + (one - L::to_word(splat<V>(0.70710678118654752)))) >> fraction_bits;
  const V mantissa = L::from_word(bits + one - (biased << fraction_bits));
  // The last place of the anchor is 1, so adding to its bits turns an integer into a float.
  const V anchor = splat<V>(single ? 0x1p23 : 0x1p52);
  const V bias = splat<V>(single ? 127 : 1023) + L::select(subnormal, splat<V>(64), zero);
  const V exponent = L::from_word(L::to_word(anchor) + biased) - (anchor + bias);
  const auto ordinary = (x > zero) & (x < V(highest<ElementOf<V>>()));
  return {L::select(ordinary, exponent, zero), L::select(ordinary, mantissa, x)};
}

/// The error is at most 2 ulp.
struct Log2 : Batched<float, double> {
  template <class T>
  TILERY_KERNEL T operator()(T x) const {
    // The libraries already take the exponent out of a float and of a batch.
    if constexpr (is_same<T, double>) {
      const auto [exponent, mantissa] = decompose(x);
      return exponent + Lanes<T>::log2(mantissa);
    } else {
      return Lanes<T>::log2(x);
    }
  }
};

/// The error is at most 3 ulp. The mantissa's logarithm is under 1/6, so that at a power of ten an
/// error of 2 ulp in it is still lost when the sum is rounded.
struct Log10 : Batched<float, double> {
  template <class T>
  TILERY_KERNEL T operator()(T x) const {
    using L = Lanes<T>;
    // The high part of log10(2) is short enough for its product with any exponent to be exact.
    const T high = splat<T>(0x1.344p-2);
    const T low = splat<T>(4.6050389811952137389e-6);
    const auto [exponent, mantissa] = decompose(x);
    return L::mul_add(exponent, high, L::mul_add(exponent, low, L::log10(mantissa)));
  }
};

}  // namespace tilery::detail::fn
