// Sorting along an axis, and the k largest. Both are stable, count NaN as the greatest value and
// the two zeros as equal, and leave out the elements that are not valid.
#pragma once

#include <tilery/tile/reduce.hpp>

namespace tilery {
namespace detail {

template <bool Descending>
struct Direction {};

/// The earlier of two ranked elements in the sorted order. It lacks the `in_order` of Better,
/// since here the identity also stands between real elements.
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

/// The first K of the descending sort. It takes K reductions, so for a large K sort instead.
template <int K, detail::TileLike X, int A>
TILERY_KERNEL auto top_k(const X& tile, Axis<A> /*axis*/) {
  constexpr int a = detail::checked_axis<A, X::rank>();
  static_assert(K >= 1 && K <= X::extent(a), "top_k<K>: K is from 1 to the axis's extent");
  const auto order = detail::ordering<detail::Compared<X>, true>();
  using Entry = decltype(order.identity);
  const auto values = cast<detail::Compared<X>>(tile);
  auto left = detail::map_zipped(detail::Rank{}, values, iota(values, Axis<a>{}));
  using Best = decltype(detail::reduce_with<a>(left, order));
  using Storage = typename Best::Storage_::template Stacked<a, K>;
  constexpr detail::Ints grains = detail::ints_of(typename X::Grain_{});
  Tile<Entry, detail::Lift<Shape, detail::replaced(detail::ints_of(X::shape()), a, K)>, Storage,
       detail::Lift<detail::Grain, detail::replaced(grains, a, grains[a] == 0 ? 0 : 1)>>
      top;
  generate_values(Storage{}, top, detail::Constant<Entry>{order.identity});
  TILERY_UNROLL
  for (int k = 0; k < K; ++k) {
    const auto best = detail::reduce_with<a>(left, order);
    const auto put = [k](Entry held, int place, Entry found) { return place == k ? found : held; };
    const auto remove = [gone = order.identity](Entry each, Entry found) {
      return each.index == found.index ? gone : each;
    };
    top.values_ = detail::map_zipped(put, top, iota(top, Axis<a>{}), best).values_;
    left.values_ = detail::map_zipped(remove, left, best).values_;
  }
  top.valid_ = left.valid_;
  top.valid_[a] = {0, detail::least(left.valid_[a].size(), K)};
  return detail::values_and_positions(top);
}

}  // namespace tilery
