// The transforms that move one dimension: offset, pass_through, slice, pad and freeze.
#pragma once

#include <tilery/core/checked.hpp>
#include <tilery/core/config.hpp>
#include <tilery/core/error.hpp>
#include <tilery/core/int.hpp>
#include <tilery/core/tuple.hpp>
#include <tilery/transform/transform.hpp>

namespace tilery {
namespace detail::rules {

template <class Length, class Shift>
struct OffsetRule : Tuple<Length, Shift> {
  static constexpr int uppers = 1;
  static constexpr int lowers = 1;
  static constexpr bool affine = true;

  TILERY_KERNEL constexpr int64 shift() const { return get<1>(*this); }
  TILERY_KERNEL constexpr Tuple<Length> lengths() const { return {get<0>(*this)}; }

  TILERY_KERNEL constexpr bool down(const int64* upper, int64* lower) const {
    lower[0] = wrapping_add(upper[0], shift());
    return true;
  }
  TILERY_KERNEL constexpr void up(const int64* lower, int64* upper) const {
    upper[0] = wrapping_subtract(lower[0], shift());
  }
  TILERY_KERNEL constexpr bool fits(const int64* lengths) const {
    return shift() >= 0 && shift() + get<0>(*this) <= lengths[0];
  }
  TILERY_KERNEL constexpr int64 trace(const Run* upper, Run* lower) const {
    lower[0] = {upper[0].step, upper[0].residue | shift()};
    return 0;
  }
};

template <class Length, class Before, class After>
struct PadRule : Tuple<Length, Before, After> {
  static constexpr int uppers = 1;
  static constexpr int lowers = 1;
  static constexpr bool affine = true;

  TILERY_KERNEL constexpr int64 length() const { return get<0>(*this); }
  TILERY_KERNEL constexpr int64 before() const { return get<1>(*this); }
  TILERY_KERNEL constexpr int64 after() const { return get<2>(*this); }
  TILERY_KERNEL constexpr auto lengths() const {
    return tilery::make_tuple(get<0>(*this) + get<1>(*this) + get<2>(*this));
  }

  TILERY_KERNEL constexpr bool down(const int64* upper, int64* lower) const {
    lower[0] = wrapping_subtract(upper[0], before());
    return uint64(lower[0]) < uint64(length());
  }
  TILERY_KERNEL constexpr void up(const int64* lower, int64* upper) const {
    upper[0] = wrapping_add(lower[0], before());
  }
  TILERY_KERNEL constexpr bool fits(const int64* lengths) const { return length() <= lengths[0]; }

  // A vector must not straddle the edge of a border.
  TILERY_KERNEL constexpr int64 trace(const Run* upper, Run* lower) const {
    lower[0] = {upper[0].step, upper[0].residue | before()};
    if (upper[0].step == 0 || (before() == 0 && after() == 0)) return 0;
    return upper[0].step == 1 ? lower[0].residue | (after() > 0 ? length() : 0) : 1;
  }
};

template <class Index>
struct FreezeRule : Tuple<Index> {
  static constexpr int uppers = 0;
  static constexpr int lowers = 1;
  static constexpr bool affine = true;

  TILERY_KERNEL constexpr int64 index() const { return get<0>(*this); }
  TILERY_KERNEL constexpr Tuple<> lengths() const { return {}; }

  TILERY_KERNEL constexpr bool down(const int64* /*upper*/, int64* lower) const {
    lower[0] = index();
    return true;
  }
  TILERY_KERNEL constexpr void up(const int64* /*lower*/, int64* /*upper*/) const {}
  TILERY_KERNEL constexpr bool fits(const int64* lengths) const { return index() < lengths[0]; }
  TILERY_KERNEL constexpr int64 trace(const Run* /*upper*/, Run* lower) const {
    lower[0] = {0, index()};
    return 0;
  }
};

}  // namespace detail::rules

namespace transform {

/// i -> i + shift, for i below `length`.
template <detail::Integer Length, detail::Integer Shift>
TILERY_KERNEL constexpr auto offset(Length length, Shift shift) {
  detail::checked_add(length, shift);
  return detail::rules::make_transform<detail::rules::OffsetRule>(
      detail::rules::checked_length(length), detail::widen(shift));
}

/// i -> i.
template <detail::Integer Length>
TILERY_KERNEL constexpr auto pass_through(Length length) {
  return offset(length, _0{});
}

/// The part [begin, end) of a lower dimension of `length`: i -> begin + i.
template <detail::Integer Length, detail::Integer Begin, detail::Integer End>
TILERY_KERNEL constexpr auto slice(Length length, Begin begin, End end) {
  detail::require(0 <= int64(begin) && int64(begin) <= int64(end) && int64(end) <= int64(length),
                  "slice: needs 0 <= begin <= end <= length");
  return offset(detail::widen(end) - detail::widen(begin), begin);
}

/// A lower dimension of `length` with an invalid border at each end: i -> i - before.
template <detail::Integer Length, detail::Integer Before, detail::Integer After>
TILERY_KERNEL constexpr auto pad(Length length, Before before, After after) {
  detail::checked_add(detail::checked_add(length, before), after);
  return detail::rules::make_transform<detail::rules::PadRule>(
      detail::rules::checked_length(length), detail::rules::checked_length(before),
      detail::rules::checked_length(after));
}

/// A lower dimension held at one index: () -> index.
template <detail::Integer Index>
TILERY_KERNEL constexpr auto freeze(Index index) {
  detail::require(int64(index) >= 0, "freeze: the index must not be negative");
  return detail::rules::make_transform<detail::rules::FreezeRule>(detail::widen(index));
}

}  // namespace transform
}  // namespace tilery
