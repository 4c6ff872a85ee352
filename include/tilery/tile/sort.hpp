// Sorting along an axis, and the k largest. Both are stable, count NaN as the greatest value and
// the two zeros as equal, and leave out the elements that are not valid.
#pragma once

#include <tilery/tile/reduce.hpp>

namespace tilery {
namespace detail {

template <bool Descending>
struct Direction {};

/// The earlier of two ranked elements in the sorted order.
template <bool Descending>
struct Earlier {
  template <class T>
  TILERY_KERNEL Ranked<T, int> operator()(Ranked<T, int> a, Ranked<T, int> b) const {
    return Better<Descending, !Descending>{}(a, b);
  }
};

template <bool Descending>
inline constexpr bool may_end_in_product<Earlier<Descending>> = false;

/// Its identity sorts after every real element.
template <class T, bool Descending>
TILERY_KERNEL Reducer<Ranked<T, int>, Earlier<Descending>> ordering() {
  return {ranking<T, int, Descending, !Descending>().identity, {}};
}

template <class X>
TILERY_KERNEL auto values_and_positions(const X& ranked) {
  return tilery::make_tuple(map_zipped([](Element<X> each) { return each.value; }, ranked),
                            map_zipped([](Element<X> each) { return each.index; }, ranked));
}

/// An integer that is ordered as a T is here, and a tag that is ordered as its position. Together
/// they give both back, though a NaN loses its payload. Integers are the quickest to reduce.
template <class T>
struct SortKeys {
  using Key = If<is_same<T, float>, int32, If<is_same<T, double>, int64, T>>;

  TILERY_KERNEL static Key key(T value) {
    if constexpr (is_float<T>) {
      if (fn::NotEqual{}(value, value)) return highest<Key>();
      return mirrored(value == 0 ? 0 : bit_cast<Key>(value));
    } else {
      return value;
    }
  }

  /// Its lowest bit is a float's sign, which the key of a zero lacks.
  TILERY_KERNEL static int tag([[maybe_unused]] T value, int position) {
    if constexpr (is_float<T>) return 2 * position + int{bit_cast<Key>(value) < 0};
    return 2 * position;
  }

  TILERY_KERNEL static T value(Key key, [[maybe_unused]] int tag) {
    if constexpr (is_float<T>) {
      return bit_cast<T>(mirrored(key) | (tag % 2 != 0 ? lowest<Key>() : 0));
    } else {
      return key;
    }
  }

 private:
  /// The bits of negative floats count downwards.
  TILERY_KERNEL static Key mirrored(Key bits) { return bits < 0 ? bits ^ highest<Key>() : bits; }
};

/// A warp can hold a line of this length in a few registers, and then reduces it with no barrier.
inline constexpr int longest_short_line = 1024;

}  // namespace detail

TILERY_CONSTANT detail::Direction<true> descending{};

/// A Tuple of the sorted values and the int positions that they came from. Both are valid from 0
/// for as many elements as the tile was.
template <detail::TileLike X, int A, bool Descending = false>
TILERY_KERNEL auto sort(const X& tile, Axis<A> /*axis*/,
                        detail::Direction<Descending> /*direction*/ = {}) {
  using T = detail::Compared<X>;
  constexpr int a = detail::checked_axis<A, X::rank>();
  using Storage = typename detail::ThreadGroupOf<X>::template LineStorage<typename X::Shape_, a>;
  const auto lines = cast<T>(detail::moved_to<Storage>(detail::resident(tile)));
  auto ranked = detail::map_zipped(detail::Rank{}, lines, iota(lines, Axis<a>{}));
  sort_values(Storage{}, ranked, Axis<a>{}, detail::ordering<T, Descending>());
  ranked.valid_[a] = {0, ranked.valid_[a].size()};
  return detail::values_and_positions(ranked);
}

/// The first K of the descending sort. It takes 2 K reductions, so for a large K sort instead.
template <int K, detail::TileLike X, int A>
TILERY_KERNEL auto top_k(const X& tile, Axis<A> /*axis*/) {
  constexpr int a = detail::checked_axis<A, X::rank>();
  static_assert(K >= 1 && K <= X::extent(a), "top_k<K>: K is from 1 to the axis's extent");
  using T = detail::Compared<X>;
  using Keys = detail::SortKeys<T>;
  using Key = typename Keys::Key;
  using Entry = detail::Ranked<T, int>;
  using Lines =
      detail::If<X::extent(a) <= detail::longest_short_line,
                 typename detail::ThreadGroupOf<X>::template LineStorage<typename X::Shape_, a>,
                 typename X::Storage_>;
  const auto values = cast<T>(detail::moved_to<Lines>(detail::resident(tile)));
  auto keys = detail::map_zipped([](T x) { return Keys::key(x); }, values);
  auto tags = detail::map_zipped([](T x, int i) { return Keys::tag(x, i); }, values,
                                 iota(values, Axis<a>{}));
  using Storage = typename decltype(max(tags, Axis<a>{}))::Storage_::template Stacked<a, K>;
  constexpr detail::Ints grains = detail::ints_of(typename X::Grain_{});
  Tile<Entry, detail::Lift<Shape, detail::replaced(detail::ints_of(X::shape()), a, K)>, Storage,
       detail::Lift<detail::Grain, detail::replaced(grains, a, grains[a] == 0 ? 0 : 1)>>
      top;
  generate_values(Storage{}, top, detail::Constant<Entry>{});
  const auto if_best = [](Key key, Key best, int tag) {
    return key == best ? tag : detail::highest<int>();
  };
  const auto unless_found = [](auto held, auto gone, int tag, int found) {
    return tag == found ? gone : held;
  };
  TILERY_UNROLL
  for (int k = 0; k < K; ++k) {
    const auto best = max(keys, Axis<a>{});
    const auto found = min(detail::map_zipped(if_best, keys, best, tags), Axis<a>{});
    const auto put = [k](Entry held, int place, Key key, int tag) {
      return place == k ? Entry{Keys::value(key, tag), tag >> 1} : held;
    };
    top.values_ = detail::map_zipped(put, top, iota(top, Axis<a>{}), best, found).values_;
    keys.values_ =
        detail::map_zipped(unless_found, keys, detail::lowest<Key>(), tags, found).values_;
    // No float has the lowest key, but an integer may, and must then win over one that has gone.
    if constexpr (!detail::is_float<T>)
      tags.values_ =
          detail::map_zipped(unless_found, tags, detail::highest<int>(), tags, found).values_;
  }
  top.valid_ = values.valid_;
  top.valid_[a] = {0, detail::least(values.valid_[a].size(), K)};
  return detail::values_and_positions(top);
}

}  // namespace tilery
