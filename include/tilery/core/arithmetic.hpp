// Small integer helpers for index arithmetic.
#pragma once

#include <tilery/core/config.hpp>

namespace tilery::detail {

template <class T>
TILERY_KERNEL constexpr T least(T a, T b) {
  return b < a ? b : a;
}

template <class T>
TILERY_KERNEL constexpr T greatest(T a, T b) {
  return a < b ? b : a;
}

/// For a >= 0 and b > 0.
template <class T>
TILERY_KERNEL constexpr T divide_up(T a, T b) {
  return (a + b - 1) / b;
}

template <class T>
TILERY_KERNEL constexpr T round_up(T a, T multiple) {
  return divide_up(a, multiple) * multiple;
}

/// gcd(0, b) is |b|: zero is a multiple of everything.
template <class T>
TILERY_KERNEL constexpr T gcd(T a, T b) {
  while (b != 0) {
    const T rest = a % b;
    a = b;
    b = rest;
  }
  return a < 0 ? -a : a;
}

TILERY_KERNEL constexpr bool is_power_of_two(int64 n) { return n > 0 && (n & (n - 1)) == 0; }

/// The least power of two that is n or more.
template <class T>
TILERY_KERNEL constexpr T ceil_power_of_two(T n) {
  T power = 1;
  while (power < n) power *= 2;
  return power;
}

}  // namespace tilery::detail
