// Powers. A scalar float goes to the platform's maths library. A batch is e^(y ln x), which
// multiplies the logarithm's error by up to 700, so the logarithm is kept in two floats.
#pragma once

#include <tilery/core/config.hpp>
#include <tilery/core/limits.hpp>
#include <tilery/core/traits.hpp>
#include <tilery/math/arithmetic.hpp>
#include <tilery/math/exponential.hpp>
#include <tilery/math/lanes.hpp>
#include <tilery/math/logarithm.hpp>

namespace tilery::detail::fn {

/// The sum of two floats, of which `low` is much the smaller. Its products need an FMA.
template <class V>
struct DoubleWord {
  V high;
  V low;

  /// This must be 0, or the greater in size.
  DoubleWord operator+(DoubleWord smaller) const {
    const V sum = high + smaller.high;
    return {sum, (high - sum) + smaller.high + (low + smaller.low)};
  }

  DoubleWord operator*(DoubleWord other) const {
    using L = Lanes<V>;
    // As an FMA, since a compiler may fuse a plain product into the sums that read it.
    const V product = L::mul_add(high, other.high, splat<V>(0));
    const V error = L::mul_add(high, other.high, -product);
    return {product, L::mul_add(high, other.low, L::mul_add(low, other.high, error))};
  }
};

/// ln x, for a positive and finite x.
template <class V>
DoubleWord<V> long_log(V x) {
  using L = Lanes<V>;
  constexpr bool single = is_same<ElementOf<V>, float>;
  const V one = splat<V>(1);
  const auto [exponent, m] = decompose(x);
  // ln m = 2s + 2s^3/3 + 2s^5/5 + ..., where s = (m - 1) / (m + 1).
  const V sum = m + one;
  const V inverse = L::divide(one, sum);
  const V quotient = L::mul_add(m - one, inverse, splat<V>(0));
  const V rest = L::mul_add(-quotient, m - (sum - one), L::mul_add(-quotient, sum, m - one));
  const DoubleWord<V> s{quotient, rest * inverse};
  const DoubleWord<V> square = s * s;
  V tail = polynomial(square.high, 2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11);
  if constexpr (!single) {
    tail = polynomial(square.high, 2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11, 2.0 / 13, 2.0 / 15,
                      2.0 / 17, 2.0 / 19, 2.0 / 21, 2.0 / 23, 2.0 / 25);
  }
  const DoubleWord<V> two_thirds{splat<V>(2.0 / 3), splat<V>(single ? -0x1p-24 / 3 : 0x1p-53 / 3)};
  const DoubleWord<V> series = two_thirds + DoubleWord<V>{square.high * tail, square.low * tail};
  const DoubleWord<V> whole{exponent * splat<V>(ln2_high<V>), splat<V>(0)};
  const DoubleWord<V> total =
      whole + (DoubleWord<V>{s.high + s.high, s.low + s.low} + square * s * series);
  return total + DoubleWord<V>{exponent * splat<V>(ln2_low<V>), splat<V>(0)};
}

/// e^x. The error before the last rounding is so small that a result which a float holds is exact.
template <class V>
V long_exp(DoubleWord<V> x) {
  using L = Lanes<V>;
  const V zero = splat<V>(0);
  const V high = limit_exponent(x.high, ln2);
  const V n = nearest_small(high, splat<V>(log2e));
  const V low = L::mul_add(n, splat<V>(-ln2_low<V>), L::select(high == x.high, x.low, zero));
  const auto [r, r_low] =
      DoubleWord<V>{L::mul_add(n, splat<V>(-ln2_high<V>), high), zero} + DoubleWord<V>{low, zero};
  V tail = polynomial(r, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720, 1.0 / 5040, 1.0 / 40320);
  if constexpr (is_same<ElementOf<V>, double>) tail = exp_past_linear(r);
  const auto [sum, error] = DoubleWord<V>{splat<V>(1), zero} + DoubleWord<V>{r, zero};
  return scale(sum + L::mul_add(r * r, tail, L::mul_add(r_low, sum, error)), n);
}

/// 4 ulp. Integers wrap, and a negative exponent truncates: it gives 0 unless the base is 1 or -1.
struct Pow : Batched<float, double> {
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
    } else if constexpr (is_float<T>) {
      return Lanes<T>::pow(base, exponent);
    } else {
      using L = Lanes<T>;
      const T zero = splat<T>(0);
      const T size = L::fabs(base);
      const T of_zero = L::select(exponent > zero, zero, T(highest<ElementOf<T>>()));
      T power = long_exp(long_log(size) * DoubleWord<T>{exponent, zero});
      power = L::select(size == zero, L::select(exponent == zero, splat<T>(1), of_zero), power);
      // A negative base needs a whole exponent, and an odd one keeps its sign.
      const T halved = exponent * splat<T>(0.5);
      const T of_whole = L::select(L::rint(halved) == halved, power, L::signed_like(base, power));
      const T of_rest = L::select(base < zero, T(quiet_nan<ElementOf<T>>()), power);
      power = L::select(L::rint(exponent) == exponent, of_whole, of_rest);
      const T bound = has_fast_fma ? T(highest<ElementOf<T>>()) : zero;
      return L::mended(power, ~(size + L::fabs(exponent) < bound), *this, base, exponent);
    }
  }
};

}  // namespace tilery::detail::fn
