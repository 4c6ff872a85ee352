// The bit patterns of floats narrower than `float`, in portable code. Nothing here branches, so
// that a compiler can vectorise a loop over it.
#pragma once

#include <tilery/core/config.hpp>
#include <tilery/core/traits.hpp>

namespace tilery::detail {

TILERY_KERNEL constexpr uint32 blend(bool condition, uint32 a, uint32 b) {
  const uint32 mask = 0U - static_cast<uint32>(condition);
  return (a & mask) | (b & ~mask);
}

/// A format without infinities spends one code on NaN, and saturates.
template <int ExponentBits, int FractionBits, bool HasInfinity>
struct FloatFormat {
  static constexpr int width = 1 + ExponentBits + FractionBits;
  static constexpr uint32 sign = 1U << (width - 1);
  static constexpr uint32 nan = sign - 1;
  /// The greatest code that is not NaN.
  static constexpr uint32 top = HasInfinity ? sign - (1U << FractionBits) : nan - 1;

  /// Rounds to nearest, ties to even.
  TILERY_KERNEL static uint32 encode(float value) {
    const auto bits = bit_cast<uint32>(value);
    const auto magnitude = static_cast<int32>(bits & 0x7fffffffU);
    const uint32 nudge = (1U << (dropped - 1)) - 1 + ((bits >> dropped) & 1);
    const bool is_nan = magnitude > 0x7f800000;
    if constexpr (rebias == 0) {
      return blend(is_nan, nan, (bits + nudge) >> dropped);
    } else {
      // Adding a float whose last place is the least subnormal makes the adder do the rounding.
      const uint32 anchor = rebias + ((dropped + 1U) << 23);
      const float sum = bit_cast<float>(magnitude) + bit_cast<float>(anchor);
      uint32 code = blend(magnitude < static_cast<int32>(rebias + (1U << 23)),
                          bit_cast<uint32>(sum) - anchor, (magnitude - rebias + nudge) >> dropped);
      code = blend(static_cast<int32>(code) > static_cast<int32>(top), top, code);
      return blend(is_nan, nan, code) | ((bits >> (32 - width)) & sign);
    }
  }

  TILERY_KERNEL static float decode(uint32 code) {
    if constexpr (rebias == 0) {
      return bit_cast<float>(code << dropped);
    } else {
      const auto magnitude = static_cast<int32>(code & nan);
      const uint32 shifted = (code & nan) << dropped;
      const auto least = bit_cast<float>(rebias + (1U << 23) - (uint32{FractionBits} << 23));
      uint32 bits =
          blend(magnitude < (1 << FractionBits),
                bit_cast<uint32>(static_cast<float>(magnitude) * least), shifted + rebias);
      bits = blend(magnitude >= static_cast<int32>(HasInfinity ? top : nan), shifted | 0x7f800000U,
                   bits);
      return bit_cast<float>(bits | ((code & sign) << (32 - width)));
    }
  }

 private:
  static constexpr int dropped = 23 - FractionBits;
  static constexpr uint32 rebias = (128U - (1U << (ExponentBits - 1))) << 23;
};

using HalfFormat = FloatFormat<5, 10, true>;
using Bfloat16Format = FloatFormat<8, 7, true>;
using E4m3Format = FloatFormat<4, 3, false>;
using E5m2Format = FloatFormat<5, 2, true>;

}  // namespace tilery::detail
