// The static shape of a tile, and the name of one of its axes.
#pragma once

#include <tilery/core/array.hpp>
#include <tilery/core/config.hpp>
#include <tilery/core/error.hpp>
#include <tilery/core/traits.hpp>

namespace tilery {
namespace detail {

inline constexpr int max_tile_rank = 4;

/// One integer for each axis of a tile. Shapes are computed as these values, then lifted to types.
using Ints = List<int, max_tile_rank>;

template <template <int...> class Pack, int... Ns>
TILERY_KERNEL constexpr Ints ints_of(Pack<Ns...> /*pack*/) {
  Ints ints;
  ((ints.count < max_tile_rank ? ints.push(Ns) : void()), ...);
  return ints;
}

TILERY_KERNEL constexpr Ints repeated(int value, int count) {
  Ints ints;
  for (int i = 0; i < count; ++i) ints.push(value);
  return ints;
}

TILERY_KERNEL constexpr Ints replaced(Ints ints, int axis, int value) {
  ints[axis] = value;
  return ints;
}

/// The product of ints[begin..end).
TILERY_KERNEL constexpr int product_of(const Ints& ints, int begin, int end) {
  int product = 1;
  for (int i = begin; i < end; ++i) product *= ints[i];
  return product;
}

/// The strides of a row-major array.
TILERY_KERNEL constexpr Ints pitches_of(const Ints& extents) {
  Ints pitches;
  for (int i = 0; i < extents.count; ++i) pitches.push(product_of(extents, i + 1, extents.count));
  return pitches;
}

template <Ints Values, int I>
inline constexpr int int_at = Values[I];

template <template <int...> class Pack, Ints Values, int... Is>
TILERY_KERNEL auto lift_ints(Sequence<Is...> /*positions*/) {
  return Pack<int_at<Values, Is>...>{};
}
template <template <int...> class Pack, Ints Values>
struct LiftedInts {
  static constexpr int count = Values.count;
  using type = decltype(lift_ints<Pack, Values>(Indices<count>{}));
};
template <template <int...> class Pack, Ints Values>
using Lift = typename LiftedInts<Pack, Values>::type;

/// The i-th of Ns, for an i that may be known only once a loop is unrolled.
template <template <int...> class Pack, int... Ns>
TILERY_KERNEL constexpr int nth(Pack<Ns...> /*pack*/, int i) {
  int found = 0;
  ((found = i-- == 0 ? Ns : found), ...);
  return found;
}

}  // namespace detail

template <int... Extents>
struct Shape {
  static_assert(sizeof...(Extents) >= 1 && sizeof...(Extents) <= detail::max_tile_rank,
                "a tile has 1 to 4 axes");
  static_assert(((Extents > 0) && ...), "every extent of a tile must be positive");

  static constexpr int rank = sizeof...(Extents);
  static constexpr int size = (Extents * ... * 1);
  TILERY_KERNEL static constexpr int extent(int axis) {
    detail::require(0 <= axis && axis < rank, "extent(axis): the tile has no such axis");
    return detail::nth(Shape{}, axis);
  }
};

template <int... Extents>
TILERY_CONSTANT Shape<Extents...> shape{};

/// A negative axis counts from the last.
template <int A>
struct Axis {};

template <int A>
TILERY_CONSTANT Axis<A> axis{};

namespace detail {

template <class T>
inline constexpr bool is_shape = false;
template <int... Extents>
inline constexpr bool is_shape<Shape<Extents...>> = true;

template <int A, int Rank>
TILERY_KERNEL constexpr int checked_axis() {
  constexpr bool exists = -Rank <= A && A < Rank;
  static_assert(exists, "ty::axis<A> must name an axis of the tile: -rank <= A < rank");
  return exists ? (A + Rank) % Rank : 0;
}

/// A position inside a tile.
template <int Rank>
using Point = Array<int, Rank>;

/// A position inside a view.
template <int Rank>
using Coordinate = Array<int64, Rank>;

}  // namespace detail
}  // namespace tilery
