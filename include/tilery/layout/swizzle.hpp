// Swizzle: a permutation of offsets that spreads a tile's columns over the banks of shared memory.
//
//   Swizzle<3, 4, 3>    offset   ... y y y z z z x x x x
//                       result   ... y y y w w w x x x x     w = y ^ z
#pragma once

#include <tilery/core/config.hpp>
#include <tilery/core/int.hpp>

namespace tilery {
namespace detail {

TILERY_KERNEL constexpr bool is_swizzle(int64 bits, int64 base, int64 shift) {
  return 0 <= bits && bits < 63 && 0 <= base && base < 63 && -63 < shift && shift < 63 &&
         bits <= (shift < 0 ? -shift : shift) && bits + base + (shift < 0 ? -shift : shift) < 63;
}

TILERY_KERNEL constexpr int64 swizzle(int bits, int base, int shift, int64 offset) {
  const int64 field = ((int64{1} << bits) - 1) << base;
  return offset ^ (shift < 0 ? (offset & field) << -shift : offset >> shift & field);
}

}  // namespace detail

/// XORs the `Bits` bits that lie `Shift` places above bit `Base` into those at `Base`; a negative
/// shift XORs those at `Base` into those above. Laws: it is its own inverse, and it keeps aligned
/// runs of 2^Base offsets together and in order.
template <int Bits, int Base, int Shift = Bits>
struct Swizzle {
  static_assert(detail::is_swizzle(Bits, Base, Shift),
                "a swizzle's two fields must not overlap, and must lie within 62 bits");

  template <detail::Integer Offset>
  TILERY_KERNEL constexpr auto operator()(Offset offset) const {
    if constexpr (detail::is_int<Offset>) {
      return Int<detail::swizzle(Bits, Base, Shift, Offset::value)>{};
    } else {
      return detail::swizzle(Bits, Base, Shift, int64(offset));
    }
  }
};

}  // namespace tilery
