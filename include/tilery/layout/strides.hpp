// Compact strides, and the conversions between an index and a coordinate that they define.
#pragma once

#include <tilery/core/config.hpp>
#include <tilery/core/error.hpp>
#include <tilery/core/int.hpp>
#include <tilery/core/traits.hpp>
#include <tilery/core/tuple.hpp>
#include <tilery/layout/coordinate.hpp>
#include <tilery/layout/int_tuple.hpp>

namespace tilery {
namespace detail {

/// The product of modes [Begin, End).
template <int Begin, int End, class Shape>
TILERY_KERNEL constexpr auto size_between([[maybe_unused]] const Shape& shape) {
  if constexpr (Begin >= End) {
    return _1{};
  } else {
    return times(product(get<Begin>(shape)), size_between<Begin + 1, End>(shape));
  }
}

template <bool FirstFastest, Integer Extent, class Unit>
TILERY_KERNEL constexpr auto compact(Extent /*extent*/, [[maybe_unused]] Unit unit) {
  if constexpr (is_same<Extent, _1>) {
    return _0{};
  } else {
    return unit;
  }
}
template <bool FirstFastest, int... Is, class... Ts, class Unit>
TILERY_KERNEL constexpr auto compact([[maybe_unused]] const Slots<Sequence<Is...>, Ts...>& shape,
                                     [[maybe_unused]] Unit unit) {
  [[maybe_unused]] const Tuple<Ts...> modes(element<Is>(shape)...);
  return tilery::make_tuple(compact<FirstFastest>(
      element<Is>(shape),
      times(unit, size_between<(FirstFastest ? 0 : Is + 1), (FirstFastest ? Is : sizeof...(Ts))>(
                      modes)))...);
}

template <int I = 0, class Index, class Shape>
TILERY_KERNEL constexpr auto natural_coordinate(const Index& index, const Shape& shape) {
  if constexpr (!is_tuple<Shape>) {
    return widen(index);
  } else if constexpr (I == rank_of<Shape>) {
    return Tuple<>{};
  } else if constexpr (is_tuple<Index>) {
    return join(tilery::make_tuple(natural_coordinate(get<I>(index), get<I>(shape))),
                natural_coordinate<I + 1>(index, shape));
  } else if constexpr (I + 1 == rank_of<Shape>) {
    return tilery::make_tuple(natural_coordinate(index, get<I>(shape)));
  } else {
    const auto extent = product(get<I>(shape));
    return join(tilery::make_tuple(natural_coordinate(widen(index) % extent, get<I>(shape))),
                natural_coordinate<I + 1>(widen(index) / extent, shape));
  }
}

template <class Offset>
struct DigitsOf {
  Offset offset;

  template <class Shape, class Stride>
  TILERY_KERNEL constexpr auto operator()(const Shape& shape, const Stride& stride) const {
    if constexpr (is_tuple<Shape>) {
      return tilery::map(*this, shape, stride);
    } else if constexpr (is_same<Shape, _1> || is_same<Stride, _0>) {
      return _0{};
    } else if constexpr (is_int<Stride>) {
      return offset / stride % widen(shape);
    } else {
      return stride == 0 ? int64{0} : offset / widen(stride) % widen(shape);
    }
  }
};

}  // namespace detail

/// Strides that number a shape's coordinates first mode fastest. A static extent of 1 gets `_0`.
template <detail::IntTuple Shape>
TILERY_KERNEL constexpr auto compact_col_major(const Shape& shape) {
  return detail::compact<true>(shape, _1{});
}

/// The same, last mode fastest.
template <detail::IntTuple Shape>
TILERY_KERNEL constexpr auto compact_row_major(const Shape& shape) {
  return detail::compact<false>(shape, _1{});
}

/// A coordinate's index, first mode fastest.
template <detail::IntTuple Coord, detail::IntTuple Shape>
TILERY_KERNEL constexpr auto crd2idx(const Coord& coord, const Shape& shape) {
  return crd2idx(coord, shape, compact_col_major(shape));
}

/// The coordinate with the shape's own nesting. Law: crd2idx(idx2crd(i, shape), shape) == i, for
/// 0 <= i < size(shape).
template <detail::IntTuple Index, detail::IntTuple Shape>
TILERY_KERNEL constexpr auto idx2crd(const Index& index, const Shape& shape) {
  static_assert(detail::is_coarser<Index, Shape>,
                "a coordinate must be one integer, or have one entry for each mode");
  if constexpr (detail::is_coarser<Index, Shape>) {
    return detail::natural_coordinate(index, shape);
  } else {
    return shape;
  }
}

/// The coordinate of an offset, for strides that are compact in some order.
/// Law: crd2idx(idx2crd(x, shape, stride), shape, stride) == x; it is an error if that fails.
template <detail::Integer Offset, detail::IntTuple Shape, detail::IntTuple Stride>
TILERY_KERNEL constexpr auto idx2crd(Offset offset, const Shape& shape, const Stride& stride) {
  const auto wide = detail::widen(offset);
  const auto coord = detail::DigitsOf<decltype(wide)>{wide}(shape, stride);
  detail::require(wide >= 0 && crd2idx(coord, shape, stride) == wide,
                  "idx2crd: the strides must be compact in some order, and reach the offset");
  return coord;
}

}  // namespace tilery
