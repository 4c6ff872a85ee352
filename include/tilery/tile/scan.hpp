// Inclusive scans. Each skips the elements that are not valid, and keeps the tile's validity.
#pragma once

#include <tilery/tile/reduce.hpp>

namespace tilery {
namespace detail {

template <int A, class X, class R>
TILERY_KERNEL X scan_with(const X& tile, const R& reducer) {
  X result;
  result.valid_ = tile.valid_;
  scan_values(typename X::Storage_{}, result, tile, Axis<checked_axis<A, X::rank>()>{}, reducer);
  arithmetic_fence<decltype(reducer.combine)>(result);
  return result;
}

}  // namespace detail

#define TILERY_DETAIL_SCAN(name, State, reducer)                            \
  template <detail::TileLike X, int A>                                      \
  TILERY_KERNEL auto name(const X& tile, Axis<A> /*axis*/) {                \
    using T = detail::State<X>;                                             \
    return detail::scan_with<A>(detail::as<T>(tile), detail::reducer<T>()); \
  }
TILERY_DETAIL_SCAN(cumsum, Summed, summing)
TILERY_DETAIL_SCAN(cumprod, Summed, multiplying)
TILERY_DETAIL_SCAN(cummax, Compared, maximising)
TILERY_DETAIL_SCAN(cummin, Compared, minimising)
#undef TILERY_DETAIL_SCAN

/// As `reduce`, but combine(earlier, later) need only be associative.
template <class X, int A, class Identity, class Combine>
TILERY_KERNEL auto scan(const X& tiles, Axis<A> /*axis*/, const Identity& identity,
                        const Combine& combine) {
  return detail::with_custom(tiles, identity, combine, [](const auto& tile, const auto& reducer) {
    return detail::scan_with<A>(tile, reducer);
  });
}

}  // namespace tilery
