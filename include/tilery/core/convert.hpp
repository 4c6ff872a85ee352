// Conversion between any two element types, with one result on every device.
#pragma once

#include <tilery/core/config.hpp>
#include <tilery/core/floats.hpp>
#include <tilery/core/limits.hpp>
#include <tilery/core/ptx_convert.hpp>
#include <tilery/core/traits.hpp>

namespace tilery::detail {

/// A float that rounds to any narrow float as `value` itself would. It is truncated, and its last
/// bit set if anything was lost ("round to odd"), so that it is a tie only if `value` was one.
template <class T>
TILERY_KERNEL float round_to_odd(T value) {
  if constexpr (is_same<T, float> || sizeof(T) < 4) {
    return static_cast<float>(value);
  } else if constexpr (is_same<T, double>) {
    const auto nearest = static_cast<float>(value);
    const auto exact = bit_cast<uint64>(value) << 1;
    const auto rounded = bit_cast<uint64>(static_cast<double>(nearest)) << 1;
    if (value != value) return nearest;
    return bit_cast<float>((bit_cast<uint32>(nearest) - uint32{rounded > exact}) |
                           uint32{rounded != exact});
  } else {
    if constexpr (sizeof(T) == 8) {
      // Beyond 2^53 a double would round too, so the same is first done to the integer.
      const bool large = (value >> 53) != 0 && (is_unsigned_integer<T> || (~value >> 53) != 0);
      if (large && (value & 0x7ff) != 0) value = (value & ~T{0x7ff}) | 0x800;
    }
    return round_to_odd(static_cast<double>(value));
  }
}

/// Truncates and saturates; NaN gives 0.
template <class To, class From>
TILERY_KERNEL To saturate(From value) {
#if defined(__CUDA_ARCH__)
  if constexpr (is_same<From, float> && is_same<To, int32>) return __float2int_rz(value);
  if constexpr (is_same<From, float> && is_same<To, uint32>) return __float2uint_rz(value);
#endif
  // Zero or powers of two, so both are exact.
  constexpr auto low = static_cast<From>(lowest<To>());
  constexpr auto past = static_cast<From>((highest<To>() >> 1) + 1) * 2;
  const bool above = value >= past;
  const bool below = value < low;
  const auto inside = static_cast<To>(value >= low && value < past ? value : From{0});
  return above ? highest<To>() : below ? lowest<To>() : inside;
}

/// To a float: rounds once, to nearest even. Float to integer: saturates, and NaN gives 0. Integer
/// to integer: wraps. To bool: whether it differs from zero.
template <class To, class From>
TILERY_KERNEL To convert(From from) {
  if constexpr (is_same<To, From>) {
    return from;
  } else if constexpr (is_narrow_float<From>) {
    return convert<To>(static_cast<float>(from));
  } else if constexpr (is_narrow_float<To>) {
    return To(round_to_odd(from));
  } else if constexpr (is_float<From> && is_integer<To>) {
    return saturate<To>(from);
  } else {
    return static_cast<To>(from);
  }
}

/// Two halves or bfloat16s in one word, `low` at the lower address.
template <class To>
TILERY_KERNEL uint32 pack(float low, float high) {
  static_assert(is_one_of<To, half, bfloat16>, "only half and bfloat16 pack in pairs");
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  return is_same<To, half> ? ptx::to_half_pair(low, high) : ptx::to_bfloat16_pair(low, high);
#else
  return uint32{To(low).bits} | (uint32{To(high).bits} << 16);
#endif
}

/// The low (0) or high (1) element of a packed word.
template <class From>
TILERY_KERNEL float unpack(uint32 word, int which) {
  static_assert(is_one_of<From, half, bfloat16>, "only half and bfloat16 pack in pairs");
  if constexpr (is_same<From, bfloat16>) {
    return bit_cast<float>(which == 0 ? word << 16 : word & 0xffff0000U);
  } else {
    return static_cast<float>(from_code<half>(which == 0 ? word : word >> 16));
  }
}

}  // namespace tilery::detail
