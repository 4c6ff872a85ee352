// A few names of the standard library for a ty::Kernel under NVRTC, which has no standard headers.
// A CPU's compiler sees them through tilery's own includes, so kernels come to use them unawares.
#pragma once

#include <tilery/core/limits.hpp>

#if !TILERY_HOSTED

#define INFINITY (::tilery::detail::highest<float>())
#define NAN (::tilery::detail::quiet_nan<float>())

#define TILERY_DETAIL_INTEGER(name) \
  using name##_t = tilery::name;    \
  namespace std {                   \
  using ::name##_t;                 \
  }
TILERY_DETAIL_INTEGER(int8)
TILERY_DETAIL_INTEGER(int16)
TILERY_DETAIL_INTEGER(int32)
TILERY_DETAIL_INTEGER(int64)
TILERY_DETAIL_INTEGER(uint8)
TILERY_DETAIL_INTEGER(uint16)
TILERY_DETAIL_INTEGER(uint32)
TILERY_DETAIL_INTEGER(uint64)
#undef TILERY_DETAIL_INTEGER

namespace std {

using ::size_t;

template <class T>
constexpr T min(T a, T b) {
  return b < a ? b : a;
}
template <class T>
constexpr T max(T a, T b) {
  return a < b ? b : a;
}
template <class T>
constexpr T clamp(T value, T low, T high) {
  return value < low ? low : high < value ? high : value;
}

}  // namespace std

#endif
