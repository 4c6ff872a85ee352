// xor_swizzle: each row's columns in a different order, so that a column spans all memory banks.
#pragma once

#include <tilery/core/arithmetic.hpp>
#include <tilery/core/config.hpp>
#include <tilery/core/error.hpp>
#include <tilery/core/int.hpp>
#include <tilery/core/tuple.hpp>
#include <tilery/transform/transform.hpp>

namespace tilery {
namespace detail::rules {

template <class Rows, class Columns>
struct XorRule : Tuple<Rows, Columns> {
  static constexpr int uppers = 2;
  static constexpr int lowers = 2;
  static constexpr bool affine = false;

  TILERY_KERNEL constexpr Tuple<Rows, Columns> lengths() const { return *this; }

  TILERY_KERNEL constexpr bool down(const int64* upper, int64* lower) const {
    lower[0] = upper[0];
    lower[1] = upper[1] ^ (upper[0] & (get<1>(*this) - 1));
    return true;
  }
  TILERY_KERNEL constexpr void up(const int64* lower, int64* upper) const { down(lower, upper); }
  TILERY_KERNEL constexpr bool fits(const int64* lengths) const {
    return get<0>(*this) <= lengths[0] && get<1>(*this) <= lengths[1];
  }
  TILERY_KERNEL constexpr int64 trace(const Run* upper, Run* lower) const {
    lower[0] = upper[0];
    lower[1] = {0, upper[0].residue | upper[1].residue};
    return upper[0].step == 0 && upper[1].step == 0 ? 0 : 1;
  }
};

}  // namespace detail::rules

namespace transform {

/// (i, j) -> (i, j ^ (i % columns)), which is its own inverse. To keep vector access, swizzle whole
/// vectors: split the columns into (vector, element) and pass the element through.
template <detail::Integer Rows, detail::Integer Columns>
TILERY_KERNEL constexpr auto xor_swizzle(Rows rows, Columns columns) {
  detail::require(detail::is_power_of_two(columns),
                  "xor_swizzle: the number of columns must be a power of two");
  return detail::rules::make_transform<detail::rules::XorRule>(detail::rules::checked_length(rows),
                                                               detail::widen(columns));
}

}  // namespace transform
}  // namespace tilery
