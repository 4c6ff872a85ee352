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

/// `up` if the division that truncated, leaving `rest`, went up rather than down, or else `down`.
template <class T>
TILERY_KERNEL T by_direction(T rest, T divisor, T up, T down) {
  if constexpr (is_integral<T>) {
    return (rest != T(0)) & (is_negative(rest) != is_negative(divisor)) ? up : down;
  } else {
    const T zero = splat<T>(0);
    return Lanes<T>::select(Lanes<T>::select(divisor < zero, -rest, rest) < zero, up, down);
  }
}

/// Python's `%`: it has the sign of `b`.
struct Remainder : Batched<float, double> {
  template <class T>
  TILERY_KERNEL T operator()(T a, T b) const {
    const T rest = Modulo{}(a, b);
    return by_direction(rest, b, Add{}(rest, b), rest);
  }
};

/// Python's `//`, except that an integer over 0 is 0.
struct FloorDivide : Batched<float, double> {
  template <class T>
  TILERY_KERNEL T operator()(T a, T b) const {
    using L = Lanes<T>;
    const T zero = splat<T>(0);
    const T one = splat<T>(1);
    const T rest = Modulo{}(a, b);
    const T excess = by_direction(rest, b, one, zero);
    if constexpr (is_integral<T>) {
      return Sub{}(Truncdiv{}(a, b), excess);
    } else {
      // floor(a / b) would be one too many where the quotient rounds up to a whole number.
      const T quotient = L::divide(a - rest, b) - excess;
      const T whole = L::floor(quotient);
      const T nearest = L::select(quotient - whole > splat<T>(0.5), whole + one, whole);
      const T exact = L::divide(a, b);
      return L::select(b == zero, exact,
                       L::select(quotient == zero, L::copysign(zero, exact), nearest));
    }
  }
};

}  // namespace tilery::detail::fn
