// merge: one upper dimension as several lower ones, with no division instruction.
#pragma once

#include <tilery/core/checked.hpp>
#include <tilery/core/config.hpp>
#include <tilery/core/fast_divide.hpp>
#include <tilery/core/int.hpp>
#include <tilery/core/traits.hpp>
#include <tilery/core/tuple.hpp>
#include <tilery/layout/coordinate.hpp>
#include <tilery/transform/transform.hpp>

namespace tilery {
namespace detail::rules {

template <class T>
concept Length = Integer<T> || is_same<T, FastDivisor>;

template <Length T>
TILERY_KERNEL constexpr auto length_of(const T& length) {
  if constexpr (Integer<T>) {
    return widen(length);
  } else {
    return length.value();
  }
}

template <Length T>
TILERY_KERNEL constexpr auto divisor_of(const T& length) {
  return If<is_int<T>, T, FastDivisor>(length);
}

/// The first digit is whatever the others leave, so its length needs no divisor.
template <class... Lengths>
struct MergeRule : Tuple<Lengths...> {
  static constexpr int uppers = 1;
  static constexpr int lowers = sizeof...(Lengths);
  static constexpr bool affine = false;

  template <int... Is>
  TILERY_KERNEL constexpr auto radices(Sequence<Is...>) const {
    return tilery::make_tuple(length_of(get<Is>(*this))...);
  }
  TILERY_KERNEL constexpr auto radices() const { return radices(Indices<lowers>{}); }
  TILERY_KERNEL constexpr auto lengths() const { return tilery::make_tuple(product(radices())); }

  template <int I>
  TILERY_KERNEL constexpr void split([[maybe_unused]] int64 index,
                                     [[maybe_unused]] int64* lower) const {
    if constexpr (I == 0) {
      lower[0] = index;
    } else if constexpr (I > 0) {
      const auto radix = get<I>(*this);
      int64 rest = 0;
      if constexpr (!is_int<Plain<decltype(radix)>>) {
        rest = radix.divide(index);
      } else if constexpr (decltype(radix)::value > 0) {
        rest = int64(uint64(index) / uint64(radix));
      }
      lower[I] = wrapping_multiply_add(rest, -length_of(radix), index);
      split<I - 1>(rest, lower);
    }
  }

  TILERY_KERNEL constexpr bool down(const int64* upper, int64* lower) const {
    split<lowers - 1>(upper[0], lower);
    return true;
  }

  // A step that does not carry out of the last digit changes nothing else.
  TILERY_KERNEL constexpr bool advance(const int64* before, const int64* after,
                                       int64* lower) const {
    if constexpr (lowers > 1) {
      const int64 digit = wrapping_add(lower[lowers - 1], wrapping_subtract(after[0], before[0]));
      if ((before[0] | after[0]) >= 0 && uint64(digit) < uint64(get<lowers - 1>(radices()))) {
        lower[lowers - 1] = digit;
        return true;
      }
    }
    return down(after, lower);
  }

  TILERY_KERNEL constexpr void up(const int64* lower, int64* upper) const {
    const auto radix = to_array(radices());
    upper[0] = 0;
    for (int i = 0; i < lowers; ++i) upper[0] = wrapping_multiply_add(upper[0], radix[i], lower[i]);
  }

  TILERY_KERNEL constexpr bool fits(const int64* lengths) const {
    const auto radix = to_array(radices());
    bool all = true;
    for (int i = 0; i < lowers; ++i) all &= radix[i] <= lengths[i];
    return all;
  }

  // The run passes to the last digit that can change, and a vector must not carry out of it.
  TILERY_KERNEL constexpr int64 trace(const Run* upper, Run* lower) const {
    const auto radix = to_array(radices());
    int64 divides = 0;
    bool passed = false;
    TILERY_UNROLL
    for (int i = lowers - 1; i >= 0; --i) {
      if (radix[i] == 1 || passed) {
        lower[i] = {0, radix[i] == 1 ? 0 : 1};
        continue;
      }
      passed = true;
      lower[i] = {upper[0].step, upper[0].residue | (i > 0 ? radix[i] : 0)};
      if (i > 0 && upper[0].step != 0) divides = upper[0].step == 1 ? lower[i].residue : 1;
    }
    return divides;
  }
};

TILERY_KERNEL constexpr auto unchecked_merge() { return make_transform<MergeRule>(); }
template <class First, class... Rest>
TILERY_KERNEL constexpr auto unchecked_merge(const First& first, const Rest&... rest) {
  return make_transform<MergeRule>(length_of(first), divisor_of(rest)...);
}

}  // namespace detail::rules

namespace transform {

/// One dimension as the digits of several, the last fastest: merge(4, 5) takes 13 to (2,3).
/// Preparing a run-time length for division takes a loop, so make a merge once, outside the kernel.
template <detail::rules::Length... Lengths>
TILERY_KERNEL constexpr auto merge(const Lengths&... lengths) {
  // Ready-made divisors come from a planner, which has checked them: a kernel need not again.
  if constexpr ((detail::Integer<Lengths> && ...)) detail::rules::checked_lengths(lengths...);
  return detail::rules::unchecked_merge(lengths...);
}

}  // namespace transform
}  // namespace tilery
