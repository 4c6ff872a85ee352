// Sorting the elements of a whole tile, which may be plain structs, by a comparison of one's own.
#pragma once

#include <tilery/tile/reduce.hpp>

namespace tilery {
namespace detail {

template <bool IsBitonic, int A, class X, class Before>
TILERY_KERNEL auto ordered(const X& tile, const Before& before) {
  constexpr int a = checked_axis<A, X::rank>();
  static_assert(ceil_power_of_two(X::extent(a)) == X::extent(a),
                "sort_by and merge_by need an axis whose extent is a power of two");
  static_assert(ints_of(typename X::Grain_{})[a] == 0, "sort_by and merge_by need a whole axis");
  using Storage = typename ThreadGroupOf<X>::template LineStorage<typename X::Shape_, a>;
  auto lines = moved_to<Storage>(resident(tile));
  order_values(Storage{}, lines, Axis<a>{}, Int<IsBitonic ? 1 : 0>{}, before);
  return lines;
}

}  // namespace detail

/// `before(a, b)` says whether a comes first. Of two elements that differ, one must.
template <detail::TileLike X, int A, class Before>
TILERY_KERNEL auto sort_by(const X& tile, Axis<A> /*axis*/, const Before& before) {
  return detail::ordered<false, A>(tile, before);
}

/// Likewise, in far fewer steps, for lines that rise and then fall.
template <detail::TileLike X, int A, class Before>
TILERY_KERNEL auto merge_by(const X& tile, Axis<A> /*axis*/, const Before& before) {
  return detail::ordered<true, A>(tile, before);
}

}  // namespace tilery
