// 64-bit arithmetic with a defined answer to overflow: refusal, or wrapping around.
#pragma once

#include <tilery/core/config.hpp>
#include <tilery/core/error.hpp>
#include <tilery/core/int.hpp>

namespace tilery::detail {

TILERY_KERNEL constexpr uint64 magnitude(int64 n) { return n < 0 ? 0 - uint64(n) : uint64(n); }

/// Whether |a * b| <= int64_max. Operands under 2^31 need no division.
TILERY_KERNEL constexpr bool product_fits(int64 a, int64 b) {
  return (magnitude(a) | magnitude(b)) >> 31 == 0 || b == 0 ||
         magnitude(a) <= int64_max / magnitude(b);
}

/// Whether |a + b| <= int64_max.
TILERY_KERNEL constexpr bool sum_fits(int64 a, int64 b) {
  return b > 0 ? a <= int64_max - b : a >= -int64_max - b;
}

TILERY_KERNEL constexpr int64 checked_multiply(int64 a, int64 b) {
  require(product_fits(a, b), "sizes and offsets must fit in 64 bits");
  return a * b;
}

TILERY_KERNEL constexpr int64 checked_add(int64 a, int64 b) {
  require(sum_fits(a, b), "sizes and offsets must fit in 64 bits");
  return a + b;
}

/// a * b + c modulo 2^64.
TILERY_KERNEL constexpr int64 wrapping_multiply_add(int64 a, int64 b, int64 c) {
  return int64(uint64(a) * uint64(b) + uint64(c));
}

TILERY_KERNEL constexpr int64 wrapping_add(int64 a, int64 b) {
  return int64(uint64(a) + uint64(b));
}

TILERY_KERNEL constexpr int64 wrapping_subtract(int64 a, int64 b) {
  return int64(uint64(a) - uint64(b));
}

}  // namespace tilery::detail
