// The ends of each element type's order, in place of <limits>.
#pragma once

#include <tilery/core/config.hpp>
#include <tilery/core/floats.hpp>
#include <tilery/core/traits.hpp>

namespace tilery::detail {

/// The identity of min: infinity for a type that has one.
template <class T>
TILERY_KERNEL constexpr T highest() {
  if constexpr (is_narrow_float<T>) {
    return from_code<T>(T::Format_::top);
  } else if constexpr (is_float<T>) {
    return static_cast<T>(__builtin_bit_cast(float, 0x7f800000U));
  } else if constexpr (is_signed_integer<T>) {
    return static_cast<T>(~uint64{0} >> (65 - 8 * sizeof(T)));
  } else {
    return static_cast<T>(~uint64{0});
  }
}

/// The identity of max.
template <class T>
TILERY_KERNEL constexpr T lowest() {
  if constexpr (is_narrow_float<T>) {
    return from_code<T>(T::Format_::top | T::Format_::sign);
  } else if constexpr (is_float<T>) {
    return -highest<T>();
  } else if constexpr (is_signed_integer<T>) {
    return static_cast<T>(-highest<T>() - 1);
  } else {
    return T{};
  }
}

template <class T>
TILERY_KERNEL constexpr T quiet_nan() {
  static_assert(is_float<T>, "only a float type has a NaN");
  if constexpr (is_narrow_float<T>) {
    return from_code<T>(T::Format_::nan);
  } else {
    return __builtin_bit_cast(
        T, static_cast<Bits<sizeof(T)>>(highest<int64>() >> (64 - 8 * sizeof(T))));
  }
}

}  // namespace tilery::detail
