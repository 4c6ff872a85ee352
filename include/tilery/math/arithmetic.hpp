// Arithmetic, comparisons and bitwise operations. All are exact or correctly rounded, and defined
// for every input: a tile holds arbitrary values outside its valid part.
#pragma once

#include <tilery/core/config.hpp>
#include <tilery/core/traits.hpp>
#include <tilery/math/lanes.hpp>
#include <tilery/math/ptx.hpp>

namespace tilery::detail::fn {

/// Integers compute as unsigned, where overflow wraps.
template <class T>
using Wrapping = If<is_integral<T>, If<sizeof(T) == 8, uint64, uint32>, T>;

struct Add : Batched<float, double> {
  template <class T>
  TILERY_KERNEL T operator()(T a, T b) const {
    return static_cast<T>(Wrapping<T>(a) + Wrapping<T>(b));
  }
};

struct Sub : Batched<float, double> {
  template <class T>
  TILERY_KERNEL T operator()(T a, T b) const {
    return static_cast<T>(Wrapping<T>(a) - Wrapping<T>(b));
  }
};

struct Mul : Batched<float, double> {
  template <class T>
  TILERY_KERNEL T operator()(T a, T b) const {
    return static_cast<T>(Wrapping<T>(a) * Wrapping<T>(b));
  }
};

struct Div : Batched<float, double> {
  template <class T>
  TILERY_KERNEL T operator()(T a, T b) const {
    static_assert(!is_integral<T>, "div needs floats: integers have floor_divide");
    return Lanes<T>::divide(a, b);
  }
};

/// a * b + c with one rounding.
struct Fma : Batched<float, double> {
  template <class T>
  TILERY_KERNEL T operator()(T a, T b, T c) const {
    if constexpr (is_integral<T>) {
      return Add{}(Mul{}(a, b), c);
    } else {
      return Lanes<T>::fma(a, b, c);
    }
  }
};

struct Neg : Batched<float, double> {
  template <class T>
  TILERY_KERNEL T operator()(T x) const {
    if constexpr (is_integral<T>) {
      return Sub{}(T{}, x);
    } else if constexpr (is_float<T>) {
      return -x;
    } else {
      // With AVX-512, xsimd subtracts from 0, and a zero would keep its sign.
      return -x.data;
    }
  }
};

struct Abs : Batched<float, double> {
  template <class T>
  TILERY_KERNEL T operator()(T x) const {
    if constexpr (is_signed_integer<T>) {
      return x < 0 ? Neg{}(x) : x;
    } else if constexpr (is_integral<T>) {
      return x;
    } else {
      return Lanes<T>::fabs(x);
    }
  }
};

/// x < 0, without nvcc's warning for an unsigned x.
template <class T>
TILERY_KERNEL bool is_negative([[maybe_unused]] T x) {
  if constexpr (is_unsigned_integer<T> || is_same<T, bool>) {
    return false;
  } else {
    return x < T(0);
  }
}

/// -1, 0 or 1; 0 for NaN.
struct Sign {
  template <class T>
  TILERY_KERNEL T operator()(T x) const {
    return static_cast<T>(int{T(0) < x} - int{is_negative(x)});
  }
};

/// NaN if either is. An `x` that equals the bound keeps its own sign of zero.
struct ClampMin : Batched<float, double> {
  template <class T>
  TILERY_KERNEL T operator()(T x, T bound) const {
    return Lanes<T>::select(bound == bound, Lanes<T>::greater_else(bound, x), bound);
  }
};

struct ClampMax : Batched<float, double> {
  template <class T>
  TILERY_KERNEL T operator()(T x, T bound) const {
    return Lanes<T>::select(bound == bound, Lanes<T>::less_else(bound, x), bound);
  }
};

/// NaN if either is. Between 0.0 and -0.0 it may give either.
struct Maximum : Batched<float, double> {
  template <class T>
  TILERY_KERNEL T operator()(T a, T b) const {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    if constexpr (is_same<T, float>) return ptx::maximum(a, b);
#endif
    return ClampMin{}(a, b);
  }
};

struct Minimum : Batched<float, double> {
  template <class T>
  TILERY_KERNEL T operator()(T a, T b) const {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    if constexpr (is_same<T, float>) return ptx::minimum(a, b);
#endif
    return ClampMax{}(a, b);
  }
};

struct Select {
  template <class Condition, class T>
  TILERY_KERNEL T operator()(Condition condition, T a, T b) const {
    return condition ? a : b;
  }
};

#define TILERY_DETAIL_ROW(Name, Result, expression)   \
  struct Name {                                       \
    template <class T>                                \
    TILERY_KERNEL Result operator()(T a, T b) const { \
      return static_cast<Result>(expression);         \
    }                                                 \
  }
TILERY_DETAIL_ROW(Equal, bool, a == b);
TILERY_DETAIL_ROW(NotEqual, bool, a != b);
TILERY_DETAIL_ROW(Less, bool, a < b);
TILERY_DETAIL_ROW(LessEqual, bool, a <= b);
TILERY_DETAIL_ROW(Greater, bool, a > b);
TILERY_DETAIL_ROW(GreaterEqual, bool, a >= b);
TILERY_DETAIL_ROW(LogicalAnd, bool, a != T{} && b != T{});
TILERY_DETAIL_ROW(LogicalOr, bool, a != T{} || b != T{});
TILERY_DETAIL_ROW(BitAnd, T, (a & b));
TILERY_DETAIL_ROW(BitOr, T, (a | b));
TILERY_DETAIL_ROW(BitXor, T, (a ^ b));
#undef TILERY_DETAIL_ROW

struct LogicalNot {
  template <class T>
  TILERY_KERNEL bool operator()(T x) const {
    return x == T{};
  }
};

struct BitNot {
  template <class T>
  TILERY_KERNEL T operator()(T x) const {
    if constexpr (is_same<T, bool>) {
      return !x;
    } else {
      return static_cast<T>(~x);
    }
  }
};

/// A count that is negative, or the width or more, shifts every bit out.
struct ShiftLeft {
  template <class T>
  TILERY_KERNEL T operator()(T x, T count) const {
    if (Wrapping<T>(count) >= 8 * sizeof(T)) return T{};
    return static_cast<T>(Wrapping<T>(x) << count);
  }
};

/// Likewise; a signed `x` is filled with its sign.
struct ShiftRight {
  template <class T>
  TILERY_KERNEL T operator()(T x, T count) const {
    constexpr int last = 8 * sizeof(T) - 1;
    if (Wrapping<T>(count) <= last) return static_cast<T>(x >> count);
    return is_signed_integer<T> ? static_cast<T>(x >> last) : T{};
  }
};

/// C's `/` on integers, except that dividing by 0 gives 0 and the minimum over -1 wraps.
struct Truncdiv {
  template <class T>
  TILERY_KERNEL T operator()(T a, T b) const {
    const bool negates = is_signed_integer<T> && b == static_cast<T>(-1);
#if !defined(__CUDA_ARCH__)
    // A CPU has no vector division of integers, and that of doubles is exact for these.
    if constexpr (sizeof(T) <= 4) {
      const T divisor = (b == 0) | negates ? T{1} : b;
      const auto quotient = static_cast<T>(static_cast<double>(a) / static_cast<double>(divisor));
      return (b == 0) | negates ? Mul{}(a, b) : quotient;
    }
#endif
    if (b == 0) return T{};
    return negates ? Neg{}(a) : static_cast<T>(a / b);
  }
};

/// C's `%` or fmod: it has the sign of `a`. An integer modulo 0 is 0.
struct Modulo : Batched<float, double> {
  template <class T>
  TILERY_KERNEL T operator()(T a, T b) const {
    if constexpr (is_integral<T>) {
      const T rest = Sub{}(a, Mul{}(Truncdiv{}(a, b), b));
      return b == 0 ? T{} : rest;
    } else {
      return Lanes<T>::fmod(a, b);
    }
  }
};

}  // namespace tilery::detail::fn
