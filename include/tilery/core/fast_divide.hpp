// Division by a run-time constant as a multiplication and a shift. A GPU has no divider: its
// 64-bit division is a subroutine of about a hundred instructions.
#pragma once

#include <tilery/core/config.hpp>
#include <tilery/core/error.hpp>

namespace tilery::detail {

/// The upper 64 bits of a * b, from four 32-bit products.
TILERY_KERNEL constexpr uint64 multiply_high_by_halves(uint64 a, uint64 b) {
  const uint64 a_low = uint32(a);
  const uint64 b_low = uint32(b);
  const uint64 first = (a >> 32) * b_low + (a_low * b_low >> 32);
  const uint64 second = a_low * (b >> 32) + uint32(first);
  return (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32);
}

TILERY_KERNEL constexpr uint64 multiply_high(uint64 a, uint64 b) {
#if defined(__CUDA_ARCH__)
  return __builtin_is_constant_evaluated() ? multiply_high_by_halves(a, b) : __umul64hi(a, b);
#else
  return uint64(__uint128_t{a} * b >> 64);
#endif
}

/// With s = ceil(log2 d) and m = ceil(2^(63+s) / d), which is below 2^64, n / d is n * m >> (63+s)
/// for every 0 <= n < 2^63: the excess m * d - 2^(63+s) is below 2^s, so n * m / 2^(63+s) exceeds
/// n / d by less than 1 / d.
class FastDivisor {
 public:
  FastDivisor() = default;

  /// Zero is allowed because it is a length of empty tensors, which have no index to divide.
  TILERY_KERNEL constexpr explicit FastDivisor(int64 divisor) : value_(divisor) {
    require(divisor >= 0, "a length must not be negative");
    if (divisor == 0) return;
    const uint64 d = divisor;
    while (uint64{1} << shift_ < d) ++shift_;

    // Long division of 2^(63+s) - 1, whose upper word is 2^(s-1) - 1 and whose lower is all ones.
    if (shift_ == 0) return;
    uint64 rest = (uint64{1} << (shift_ - 1)) - 1;
    TILERY_NO_UNROLL
    for (int bit = 0; bit < 64; ++bit) {
      rest = 2 * rest + 1;
      multiplier_ = 2 * multiplier_ + (rest >= d ? 1 : 0);
      if (rest >= d) rest -= d;
    }
    ++multiplier_;
  }

  TILERY_KERNEL constexpr int64 value() const { return value_; }

  /// n / value() for n >= 0. A negative n gives a meaningless result, but no undefined behaviour.
  TILERY_KERNEL constexpr int64 divide(int64 n) const {
    return int64(multiply_high(2 * uint64(n), multiplier_) >> shift_);
  }

  /// Likewise for n and value() below 2^31, where the same proof holds for m / 2^32 rounded up.
  TILERY_KERNEL constexpr uint32 divide_small(uint32 n) const {
    const auto multiplier = uint32((multiplier_ + ~uint32{0}) >> 32);
    return uint32(uint64{2 * n} * multiplier >> 32) >> uint32(shift_);
  }

 private:
  int64 value_ = 1;
  uint64 multiplier_ = uint64{1} << 63;
  int64 shift_ = 0;  // Wide, so that the bytes of a kernel's arguments hold no padding.
};

}  // namespace tilery::detail
