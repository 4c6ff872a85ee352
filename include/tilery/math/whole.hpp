// Rounding to whole numbers, and the division that rounds down.
#pragma once

#include <tilery/core/config.hpp>
#include <tilery/core/traits.hpp>
#include <tilery/math/arithmetic.hpp>
#include <tilery/math/lanes.hpp>

namespace tilery::detail::fn {

struct Floor : Batched<float, double> {
  template <class T>
  TILERY_KERNEL T operator()(T x) const {
    if constexpr (is_integral<T>) {
      return x;
    } else {
      return Lanes<T>::floor(x);
    }
  }
};

struct Ceil : Batched<float, double> {
  template <class T>
  TILERY_KERNEL T operator()(T x) const {
    if constexpr (is_integral<T>) {
      return x;
    } else {
      return Lanes<T>::ceil(x);
    }
  }
};

struct Trunc : Batched<float, double> {
  template <class T>
  TILERY_KERNEL T operator()(T x) const {
    if constexpr (is_integral<T>) {
      return x;
    } else {
      return Lanes<T>::trunc(x);
    }
  }
};

/// Ties go to even.
struct Round : Batched<float, double> {
  template <class T>
  TILERY_KERNEL T operator()(T x) const {
    if constexpr (is_integral<T>) {
      return x;
    } else {
      return Lanes<T>::rint(x);
    }
  }
};

/// Whether division that truncated, leaving `rest`, went up rather than down.
template <class T>
TILERY_KERNEL bool truncated_upward(T rest, T divisor) {
  return rest != T(0) && is_negative(rest) != is_negative(divisor);
}

/// Python's `%`: it has the sign of `b`.
struct Remainder {
  template <class T>
  TILERY_KERNEL T operator()(T a, T b) const {
    const T rest = Modulo{}(a, b);
    return truncated_upward(rest, b) ? Add{}(rest, b) : rest;
  }
};

/// Python's `//`, except that an integer over 0 is 0.
struct FloorDivide {
  template <class T>
  TILERY_KERNEL T operator()(T a, T b) const {
    const T rest = Modulo{}(a, b);
    const auto excess = static_cast<T>(truncated_upward(rest, b));
    if constexpr (is_integral<T>) {
      return Sub{}(Truncdiv{}(a, b), excess);
    } else {
      if (b == 0) return a / b;
      // floor(a / b) would be one too many where the quotient rounds up to a whole number.
      const T quotient = (a - rest) / b - excess;
      if (quotient == 0) return Lanes<T>::copysign(T{0}, a / b);
      const T whole = Floor{}(quotient);
      return quotient - whole > T{0.5} ? whole + 1 : whole;
    }
  }
};

}  // namespace tilery::detail::fn
