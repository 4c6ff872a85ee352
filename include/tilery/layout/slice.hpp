// Slicing: picking the modes of a tuple or a layout at which a coordinate has `_`, or the others.
#pragma once

#include <tilery/core/config.hpp>
#include <tilery/core/int.hpp>
#include <tilery/core/traits.hpp>
#include <tilery/core/tuple.hpp>
#include <tilery/layout/coordinate.hpp>
#include <tilery/layout/layout.hpp>

namespace tilery {
namespace detail {

template <bool Underscores, int I = 0, class Coord, class T>
TILERY_KERNEL constexpr auto pick_modes(const Coord& coord, const T& t) {
  if constexpr (!is_tuple<Coord> && is_same<Coord, Underscore> == Underscores) {
    return tilery::make_tuple(t);
  } else if constexpr (!is_tuple<Coord> || I == rank_of<Coord>) {
    return Tuple<>{};
  } else {
    return join(pick_modes<Underscores>(get<I>(coord), get<I>(t)),
                pick_modes<Underscores, I + 1>(coord, t));
  }
}

template <bool Underscores, class Coord, class T>
TILERY_KERNEL constexpr auto pick(const Coord& coord, const T& t) {
  static_assert(is_coarser<Coord, T>,
                "a coordinate must be one integer, or have one entry for each mode");
  if constexpr (!is_coarser<Coord, T> ||
                (!is_tuple<Coord> && is_same<Coord, Underscore> == Underscores)) {
    return t;
  } else {
    return pick_modes<Underscores>(coord, t);
  }
}

TILERY_KERNEL constexpr _0 origin(Underscore /*all*/) { return {}; }
template <Integer T>
TILERY_KERNEL constexpr T origin(T index) {
  return index;
}
template <int... Is, class... Ts>
TILERY_KERNEL constexpr auto origin([[maybe_unused]] const Slots<Sequence<Is...>, Ts...>& coord) {
  return tilery::make_tuple(origin(element<Is>(coord))...);
}

}  // namespace detail

/// The modes at which `coord` has `_`, as one tuple. A lone `_` gives `t` itself.
template <class Coord, detail::IntTuple T>
TILERY_KERNEL constexpr auto slice(const Coord& coord, const T& t) {
  return detail::pick<true>(coord, t);
}

/// The modes at which `coord` has an integer, as one tuple. A lone integer gives `t` itself.
template <class Coord, detail::IntTuple T>
TILERY_KERNEL constexpr auto dice(const Coord& coord, const T& t) {
  return detail::pick<false>(coord, t);
}

template <class Coord, class Shape, class Stride>
TILERY_KERNEL constexpr auto slice(const Coord& coord, const Layout<Shape, Stride>& layout) {
  return make_layout(slice(coord, layout.shape()), slice(coord, layout.stride()));
}

template <class Coord, class Shape, class Stride>
TILERY_KERNEL constexpr auto dice(const Coord& coord, const Layout<Shape, Stride>& layout) {
  return make_layout(dice(coord, layout.shape()), dice(coord, layout.stride()));
}

/// The slice, and the offset at which it starts.
/// Law: layout(coord with c in place of its underscores) == offset + slice(c).
template <class Coord, class Shape, class Stride>
TILERY_KERNEL constexpr auto slice_and_offset(const Coord& coord,
                                              const Layout<Shape, Stride>& layout) {
  return tilery::make_tuple(slice(coord, layout), layout(detail::origin(coord)));
}

}  // namespace tilery
