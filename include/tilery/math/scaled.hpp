// Scaled<T>: a float with an exponent of its own, for products. Threads and lanes multiply their
// parts of a row in some other order than the row's, and a part may overflow or vanish where the
// whole does not: 0 * 1 * 2 * ... would meet infinity times zero.
#pragma once

#include <tilery/core/arithmetic.hpp>
#include <tilery/core/config.hpp>
#include <tilery/core/traits.hpp>

namespace tilery::detail {

/// Stands for `fraction` * 2^`exponent`. Made by `scaled`, the fraction's magnitude is in [1, 2),
/// unless it is zero, infinite or NaN.
template <class T>
struct Scaled {
  using Exponent = If<sizeof(T) == 4, int32, int64>;

  T fraction;
  Exponent exponent;
};

template <class T>
struct FloatLayout {
  using Word = Bits<sizeof(T)>;
  static constexpr int mantissa = sizeof(T) == 4 ? 23 : 52;
  static constexpr int bias = sizeof(T) == 4 ? 127 : 1023;

  TILERY_KERNEL static int field(T x) {
    return static_cast<int>(bit_cast<Word>(x) >> mantissa) & (2 * bias + 1);
  }
  TILERY_KERNEL static T power(int exponent) {
    return bit_cast<T>(static_cast<Word>(exponent + bias) << mantissa);
  }
};

/// x * 2^exponent.
template <class T>
TILERY_KERNEL Scaled<T> scaled(T x, typename Scaled<T>::Exponent exponent = 0) {
  using F = FloatLayout<T>;
  using Exponent = typename Scaled<T>::Exponent;
  // Two of these add without overflow.
  constexpr Exponent limit = Exponent{1} << (8 * sizeof(T) - 3);
  const int raised = F::field(x) == 0 ? 64 : 0;  // to make a subnormal normal
  x *= F::power(raised);
  const int field = F::field(x);
  const int own = field == 0 || field > 2 * F::bias ? 0 : field - F::bias;
  const auto bits =
      bit_cast<typename F::Word>(x) - (static_cast<typename F::Word>(own) << F::mantissa);
  return {bit_cast<T>(bits), least(greatest<Exponent>(exponent + own - raised, -limit), limit)};
}

/// Rounds once, to zero or infinity if need be.
template <class T>
TILERY_KERNEL T unscaled(Scaled<T> x) {
  using F = FloatLayout<T>;
  using Exponent = typename Scaled<T>::Exponent;
  constexpr Exponent limit = 2 * (F::bias - 1);
  const auto exponent = static_cast<int>(least(greatest(x.exponent, -limit), limit));
  return x.fraction * F::power(exponent / 2) * F::power(exponent - exponent / 2);
}

struct MultiplyScaled {
  template <class T>
  TILERY_KERNEL Scaled<T> operator()(Scaled<T> a, Scaled<T> b) const {
    return scaled(a.fraction * b.fraction, a.exponent + b.exponent);
  }
};

}  // namespace tilery::detail
