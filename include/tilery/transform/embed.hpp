// The transforms that take many dimensions to one or to none: embed, unmerge and replicate.
#pragma once

#include <tilery/core/arithmetic.hpp>
#include <tilery/core/array.hpp>
#include <tilery/core/checked.hpp>
#include <tilery/core/config.hpp>
#include <tilery/core/error.hpp>
#include <tilery/core/int.hpp>
#include <tilery/core/traits.hpp>
#include <tilery/core/tuple.hpp>
#include <tilery/layout/coordinate.hpp>
#include <tilery/transform/transform.hpp>

namespace tilery {
namespace detail::rules {

/// Counts, up to two, the ways to write `target` as a sum of digit * |stride| over the dimensions
/// that `open` has a bit for, which together reach `reach`. Taking the largest stride first leaves
/// one candidate a digit unless the dimensions interleave.
template <int Left, int N>
TILERY_KERNEL constexpr int count_preimages(const Array<int64, N>& lengths,
                                            const Array<int64, N>& strides, uint64 open,
                                            int64 reach, int64 target, int64* digits) {
  if constexpr (Left == 0) {
    return target == 0 ? 1 : 0;
  } else {
    int widest = -1;
    for (int i = 0; i < N; ++i) {
      if ((open >> i & 1) == 0) continue;
      if (widest < 0 || magnitude(strides[i]) > magnitude(strides[widest])) widest = i;
    }
    const auto stride = int64(magnitude(strides[widest]));
    const int64 last = lengths[widest] - 1;
    reach -= last * stride;
    int found = 0;
    for (int64 digit = stride == 0 ? last : least(last, target / stride);
         digit >= 0 && target - digit * stride <= reach && found < 2; --digit) {
      const int more = count_preimages<Left - 1>(lengths, strides, open ^ uint64{1} << widest,
                                                 reach, target - digit * stride, digits);
      if (more > 0) digits[widest] = strides[widest] < 0 ? last - digit : digit;
      found += more;
    }
    return found;
  }
}

template <class Lengths, class Strides>
struct EmbedRule : Tuple<Lengths, Strides> {
  static constexpr int uppers = rank_of<Lengths>;
  static constexpr int lowers = 1;
  static constexpr bool affine = true;

  TILERY_KERNEL constexpr Lengths lengths() const { return get<0>(*this); }
  TILERY_KERNEL constexpr Strides strides() const { return get<1>(*this); }

  /// The least offset if `sign` is -1, and the greatest if it is 1.
  TILERY_KERNEL constexpr int64 bound(int sign) const {
    const auto length = to_array(lengths());
    const auto stride = to_array(strides());
    int64 total = 0;
    for (int i = 0; i < uppers; ++i) {
      if (length[i] == 0 || (stride[i] < 0) != (sign < 0)) continue;
      total = checked_add(total, checked_multiply(length[i] - 1, stride[i]));
    }
    return total;
  }

  template <int I = 0>
  TILERY_KERNEL constexpr int64 dot([[maybe_unused]] const int64* upper) const {
    if constexpr (I == uppers) {
      return 0;
    } else {
      return wrapping_multiply_add(upper[I], get<I>(strides()), dot<I + 1>(upper));
    }
  }

  TILERY_KERNEL constexpr bool down(const int64* upper, int64* lower) const {
    lower[0] = dot(upper);
    return true;
  }

  // In a loop with a fixed step, the change of offset is computed once.
  TILERY_KERNEL constexpr bool advance(const int64* before, const int64* after,
                                       int64* lower) const {
    Array<int64, uppers> step{};
    TILERY_UNROLL
    for (int i = 0; i < uppers; ++i) step[i] = wrapping_subtract(after[i], before[i]);
    lower[0] = wrapping_add(lower[0], dot(step.items));
    return true;
  }

  TILERY_KERNEL constexpr void up(const int64* lower, int64* upper) const {
    const int64 low = bound(-1);
    const int64 high = bound(1);
    if (lower[0] < low || lower[0] > high) return;
    const int found = count_preimages<uppers>(to_array(lengths()), to_array(strides()), ~uint64{0},
                                              high - low, lower[0] - low, upper);
    require(found < 2, "upper: several upper coordinates map to this lower one");
  }

  TILERY_KERNEL constexpr bool fits(const int64* lengths) const {
    return bound(-1) == 0 && bound(1) < lengths[0];
  }

  TILERY_KERNEL constexpr int64 trace(const Run* upper, Run* lower) const {
    const auto length = to_array(lengths());
    const auto stride = to_array(strides());
    lower[0] = {};
    TILERY_UNROLL
    for (int i = 0; i < uppers; ++i) {
      if (length[i] == 1) continue;
      lower[0].step = wrapping_multiply_add(upper[i].step, stride[i], lower[0].step);
      lower[0].residue |= wrapping_multiply_add(upper[i].residue, stride[i], 0);
    }
    return 0;
  }
};

template <class Lengths>
struct ReplicateRule : Tuple<Lengths> {
  static constexpr int uppers = rank_of<Lengths>;
  static constexpr int lowers = 0;
  static constexpr bool affine = true;

  TILERY_KERNEL constexpr Lengths lengths() const { return get<0>(*this); }

  TILERY_KERNEL constexpr bool down(const int64* /*upper*/, int64* /*lower*/) const { return true; }
  TILERY_KERNEL constexpr void up(const int64* /*lower*/, int64* /*upper*/) const {
    require(product(lengths()) < 2, "upper: several upper coordinates map to this lower one");
  }
  TILERY_KERNEL constexpr bool fits(const int64* /*lengths*/) const { return true; }
  TILERY_KERNEL constexpr int64 trace(const Run* /*upper*/, Run* /*lower*/) const { return 0; }
};

TILERY_KERNEL constexpr Tuple<> last_fastest_strides() { return {}; }
template <class First, class... Rest>
TILERY_KERNEL constexpr auto last_fastest_strides(First /*first*/, Rest... rest) {
  return join(tilery::make_tuple(product(tilery::make_tuple(rest...))),
              last_fastest_strides(rest...));
}

}  // namespace detail::rules

namespace transform {

/// (i, j, ...) -> i * strides[0] + j * strides[1] + ... Strides may be zero or negative.
template <int... Is, int... Js, class... Lengths, class... Strides>
TILERY_KERNEL constexpr auto embed(
    [[maybe_unused]] const detail::Slots<detail::Sequence<Is...>, Lengths...>& lengths,
    [[maybe_unused]] const detail::Slots<detail::Sequence<Js...>, Strides...>& strides) {
  constexpr bool fit = sizeof...(Lengths) == sizeof...(Strides) &&
                       (detail::Integer<Lengths> && ...) && (detail::Integer<Strides> && ...);
  static_assert(fit, "embed: needs flat tuples, with one stride for each length");
  if constexpr (fit) {
    const auto result = detail::rules::make_transform<detail::rules::EmbedRule>(
        detail::rules::checked_lengths(detail::element<Is>(lengths)...),
        tilery::make_tuple(detail::widen(detail::element<Js>(strides))...));
    const auto& rule = detail::rules::RuleOf::get(result);
    detail::checked_add(rule.bound(1), -rule.bound(-1));
    return result;
  } else {
    return 0;
  }
}

/// Several dimensions as the digits of one, the last fastest: unmerge(3, 4, 2) takes (1,3,0) to 14.
template <detail::Integer... Lengths>
TILERY_KERNEL constexpr auto unmerge(Lengths... lengths) {
  const auto checked = detail::rules::checked_lengths(lengths...);
  return detail::rules::make_transform<detail::rules::EmbedRule>(
      checked, detail::rules::last_fastest_strides(lengths...));
}

/// Upper dimensions that nothing below depends on, as in a broadcast: (i, j, ...) -> ().
template <detail::Integer... Lengths>
TILERY_KERNEL constexpr auto replicate(Lengths... lengths) {
  return detail::rules::make_transform<detail::rules::ReplicateRule>(
      detail::rules::checked_lengths(lengths...));
}

}  // namespace transform
}  // namespace tilery
