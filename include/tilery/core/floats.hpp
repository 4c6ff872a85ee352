// The floats narrower than `float`. They only store: arithmetic widens them first.
#pragma once

#include <tilery/core/config.hpp>
#include <tilery/core/float_codes.hpp>
#include <tilery/core/ptx_convert.hpp>
#include <tilery/core/traits.hpp>

namespace tilery {
namespace detail {

template <class Format>
TILERY_KERNEL Bits<Format::width / 8> encode(float value) {
#if defined(__CUDA_ARCH__)
  if constexpr (is_same<Format, HalfFormat>) return ptx::to_half(value);
#if __CUDA_ARCH__ >= 800
  if constexpr (is_same<Format, Bfloat16Format>) return ptx::to_bfloat16_pair(value, 0) & 0xffffU;
#endif
#if __CUDA_ARCH__ >= 890
  if constexpr (is_same<Format, E4m3Format>) return ptx::to_e4m3(value);
#endif
#endif
  return static_cast<Bits<Format::width / 8>>(Format::encode(value));
}

template <class Format>
TILERY_KERNEL float decode(Bits<Format::width / 8> code) {
#if defined(__CUDA_ARCH__)
  if constexpr (is_same<Format, HalfFormat>) return ptx::from_half(code);
  if constexpr (is_same<Format, E5m2Format>) return ptx::from_half(code << 8);
#if __CUDA_ARCH__ >= 890
  if constexpr (is_same<Format, E4m3Format>) return ptx::from_e4m3(code);
#endif
#endif
  return Format::decode(code);
}

}  // namespace detail

#define TILERY_DETAIL_NARROW_FLOAT(Name, ItsFormat)                                         \
  struct Name {                                                                             \
    using Format_ = detail::ItsFormat;                                                      \
    detail::Bits<Format_::width / 8> bits;                                                  \
    Name() = default;                                                                       \
    TILERY_KERNEL explicit Name(float value) : bits(detail::encode<Format_>(value)) {}      \
    TILERY_KERNEL explicit operator float() const { return detail::decode<Format_>(bits); } \
  }

// Each is trivial, has a public `bits`, and rounds a float to nearest, ties to even.
TILERY_DETAIL_NARROW_FLOAT(half, HalfFormat);
TILERY_DETAIL_NARROW_FLOAT(bfloat16, Bfloat16Format);
/// Has no infinity: whatever lies beyond 448 becomes 448.
TILERY_DETAIL_NARROW_FLOAT(float8_e4m3fn, E4m3Format);
TILERY_DETAIL_NARROW_FLOAT(float8_e5m2, E5m2Format);

#undef TILERY_DETAIL_NARROW_FLOAT

namespace detail {

template <class T>
inline constexpr bool is_narrow_float = is_one_of<T, half, bfloat16, float8_e4m3fn, float8_e5m2>;

template <class T>
inline constexpr bool is_float = is_narrow_float<T> || is_one_of<T, float, double>;

/// The type in which arithmetic on T is done.
template <class T>
using Widened = If<is_narrow_float<T>, float, T>;

template <class T>
TILERY_KERNEL constexpr T from_code(uint32 code) {
  T value{};
  value.bits = static_cast<Bits<sizeof(T)>>(code);
  return value;
}

}  // namespace detail
}  // namespace tilery
