// The built-in ways to combine elements: each an identity and an associative, commutative function.
#pragma once

#include <tilery/core/limits.hpp>
#include <tilery/math/arithmetic.hpp>
#include <tilery/tile/fence.hpp>

namespace tilery::detail {

/// `Symmetric` says that combine(a, b) and combine(b, a) have the same bits, so that threads which
/// swap values agree without first ordering them.
template <class T, class Combine, bool Symmetric = true>
struct Reducer {
  using State = T;
  static constexpr bool symmetric = Symmetric;
  T identity;
  Combine combine;
};

template <class T>
TILERY_KERNEL Reducer<T, fn::Add> summing() {
  return {T(0), {}};
}
template <class T>
TILERY_KERNEL Reducer<T, fn::Mul> multiplying() {
  return {T(1), {}};
}
template <class T>
TILERY_KERNEL Reducer<T, fn::Maximum> maximising() {
  return {lowest<T>(), {}};
}
template <class T>
TILERY_KERNEL Reducer<T, fn::Minimum> minimising() {
  return {highest<T>(), {}};
}

/// A value and where it stands. The identity stands beyond every real position.
template <class T, class Index>
struct Ranked {
  T value;
  Index index;
};

/// Keeps the better value, and of equals the earlier. NaN is the best value or the worst.
template <bool Largest, bool SkipNan>
struct Better {
  template <class T, class Index>
  TILERY_KERNEL Ranked<T, Index> operator()(Ranked<T, Index> a, Ranked<T, Index> b) const {
    const bool a_nan = fn::NotEqual{}(a.value, a.value);
    const bool b_nan = fn::NotEqual{}(b.value, b.value);
    const bool a_wins = (Largest ? a.value > b.value : a.value < b.value) |
                        (SkipNan ? b_nan & !a_nan : a_nan & !b_nan);
    const bool tie = (a.value == b.value) | (a_nan & b_nan);
    const bool first = a_wins | (tie & (a.index < b.index));
    return {first ? a.value : b.value, first ? a.index : b.index};
  }

  /// The same in fewer steps, for a `b` that is known to stand after `a` or to follow the identity.
  template <class T, class Index>
  TILERY_KERNEL Ranked<T, Index> in_order(Ranked<T, Index> a, Ranked<T, Index> b) const {
    const bool keeps =
        (Largest ? b.value <= a.value : b.value >= a.value) |
        (SkipNan ? fn::NotEqual{}(b.value, b.value) : fn::NotEqual{}(a.value, a.value));
    return {keeps ? a.value : b.value, keeps ? a.index : b.index};
  }
};

template <bool Largest, bool SkipNan>
inline constexpr bool may_end_in_product<Better<Largest, SkipNan>> = false;

template <class T, class Index, bool Largest, bool SkipNan>
TILERY_KERNEL Reducer<Ranked<T, Index>, Better<Largest, SkipNan>> ranking() {
  T worst = Largest ? lowest<T>() : highest<T>();
  if constexpr (SkipNan && is_float<T>) worst = quiet_nan<T>();
  return {{worst, highest<Index>()}, {}};
}

/// The position that a search found, or the first if nothing beat the identity.
template <bool SkipNan>
struct Found {
  int first = 0;

  template <class T, class Index>
  TILERY_KERNEL Index operator()(Ranked<T, Index> best) const {
    const bool nothing =
        best.index == highest<Index>() || (SkipNan && fn::NotEqual{}(best.value, best.value));
    return nothing ? first : best.index;
  }
};

struct Rank {
  template <class T, class Index>
  TILERY_KERNEL Ranked<T, Index> operator()(T value, Index index) const {
    return {value, index};
  }
};

}  // namespace tilery::detail
