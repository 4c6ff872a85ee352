// slice: the part of a view between two run-time bounds along one axis.
#pragma once

#include <tilery/tile/partition.hpp>

namespace tilery {
namespace detail {

template <int... As>
TILERY_KERNEL constexpr auto tuple_of(const Coordinate<sizeof...(As)>& values,
                                      Sequence<As...> /*axes*/) {
  return tilery::make_tuple(values[As]...);
}

}  // namespace detail

/// Its coordinate 0 is the view's `begin`, which may not be negative. It ends at `end` or where the
/// view does.
template <class T, class Map, int Alignment, int Divisor, int A>
TILERY_KERNEL auto slice(const View<T, Map, Alignment, Divisor>& view, Axis<A> /*axis*/,
                         int64 begin, int64 end) {
  using Addressing = detail::Addressing<Map>;
  static_assert(Addressing::strided,
                "slice needs a view through a layout: a chain has its own slice");
  constexpr int a = detail::checked_axis<A, Addressing::rank>();
  detail::require(begin >= 0, "slice: the beginning is negative");
  auto extents = view.addressing_.extents();
  extents[a] = detail::greatest(detail::least(end, extents[a]), begin) - begin;
  T* const data = view.data_ + (extents[a] > 0 ? begin * view.addressing_.strides()[a] : 0);
  const auto layout = make_layout(detail::tuple_of(extents, detail::Indices<Addressing::rank>{}),
                                  view.addressing_.map.stride());
  // A cut along the contiguous axis may fall inside a vector.
  constexpr bool keeps = a != Addressing::fastest;
  return View<T, detail::Plain<decltype(layout)>, keeps ? Alignment : 1, keeps ? Divisor : 1>{
      data, {layout}};
}

/// The slice of a partition's view, cut into tiles afresh. A pipeline must be one that threads
/// fill.
template <detail::Partitioned P, int A>
TILERY_KERNEL auto slice(const P& tiles, Axis<A> along, int64 begin, int64 end) {
  if constexpr (requires { requires P::gathers_; }) {
    return tiles.through_(slice(tiles.view_, along, begin, end));
  } else {
    static_assert(
        !requires { P::pipelined_; },
        "a pipelined input cannot be sliced: use load_at and ty::crop, or ty::pipelined_gather");
    return partition(slice(tiles.view_, along, begin, end), tiles.shape());
  }
}

}  // namespace tilery
