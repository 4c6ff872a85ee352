// Tests for NaN and infinity, and comparisons that say what a NaN gives.
#pragma once

#include <tilery/core/config.hpp>
#include <tilery/core/floats.hpp>
#include <tilery/core/limits.hpp>
#include <tilery/math/arithmetic.hpp>

namespace tilery::detail::fn {

struct IsNan {
  template <class T>
  TILERY_KERNEL bool operator()(T x) const {
    return x != x;
  }
};

struct IsInf {
  template <class T>
  TILERY_KERNEL bool operator()(T x) const {
    return is_float<T> && Abs{}(x) == highest<T>();
  }
};

struct IsFinite {
  template <class T>
  TILERY_KERNEL bool operator()(T x) const {
    return !is_float<T> || Abs{}(x) < highest<T>();
  }
};

/// False if either operand is NaN.
template <class Compare>
struct Ordered {
  template <class T>
  TILERY_KERNEL bool operator()(T a, T b) const {
    return a == a && b == b && Compare{}(a, b);
  }
};

/// True if either operand is NaN.
template <class Compare>
struct Unordered {
  template <class T>
  TILERY_KERNEL bool operator()(T a, T b) const {
    return a != a || b != b || Compare{}(a, b);
  }
};

}  // namespace tilery::detail::fn
