// Making tiles from other tiles: casts, fills, constants and indices; and asking what is valid.
#pragma once

#include <tilery/core/convert.hpp>
#include <tilery/tile/map.hpp>
#include <tilery/tile/tile.hpp>

namespace tilery {
namespace detail {

/// A shape, and the storage that a tile of it should have.
template <class S, class Storage>
struct Like {
  using Shape_ = S;
  using Storage_ = Storage;
};

template <class T, class Form>
using WholeLike =
    Tile<T, typename Form::Shape_, typename Form::Storage_, Whole<Form::Shape_::rank>>;

/// As `cast`, for scalars too, and with no copy when X already holds T.
template <class T, class X>
TILERY_KERNEL decltype(auto) as(const X& x) {
  if constexpr (is_same<T, Element<X>>) {
    return resident(x);
  } else if constexpr (TileLike<X>) {
    const auto& tile = resident(x);
    TileOf<T, Plain<decltype(tile)>> result;
    result.valid_ = tile.valid_;
    cast_values(typename decltype(result)::Storage_{}, result, tile);
    return result;
  } else {
    return convert<T>(resident(x));
  }
}

template <class T>
struct Constant {
  T value;
  template <class P>
  TILERY_KERNEL T operator()(const P& /*point*/) const {
    return value;
  }
};

template <int A>
struct Position {
  template <class P>
  TILERY_KERNEL int operator()(const P& point) const {
    return point[A];
  }
};

/// The whole tile of f(point).
template <class Form, class F>
TILERY_KERNEL auto generate(const F& f) {
  WholeLike<decltype(f(Point<Form::Shape_::rank>{})), Form> result;
  generate_values(typename Form::Storage_{}, result, f);
  return result;
}

template <class T, class Scalar>
TILERY_KERNEL T to_element(const Scalar& value) {
  if constexpr (is_same<T, Scalar>) {
    return value;
  } else {
    return convert<T>(resident(value));
  }
}

}  // namespace detail

/// Floats round to nearest-even; a float becomes an integer by truncation, saturating, NaN as 0.
template <class T, detail::TileLike X>
TILERY_KERNEL auto cast(const X& tile) {
  return detail::as<T>(tile);
}

/// Reads each element's bytes as a T.
template <class T, detail::TileLike X>
TILERY_KERNEL auto bitcast(const X& tile) {
  static_assert(!detail::is_same<T, bool>, "bitcast cannot make a bool: compare with 0");
  return detail::map_zipped([](detail::Element<X> x) { return detail::bit_cast<T>(x); }, tile);
}

/// A whole tile: `value` stands wherever `tile` was not valid.
template <detail::TileLike X, class Value>
TILERY_KERNEL auto fill(const X& tile, const Value& value) {
  const auto& source = detail::resident(tile);
  using T = detail::Element<X>;
  detail::WholeLike<T, detail::Plain<decltype(source)>> result;
  fill_values(typename decltype(result)::Storage_{}, result, source, detail::to_element<T>(value));
  return result;
}

/// The same tile, valid only where its position along an axis is also from `begin` to before `end`.
template <detail::TileLike X, int A>
TILERY_KERNEL auto crop(const X& tile, Axis<A> /*axis*/, int64 begin, int64 end) {
  constexpr int a = detail::checked_axis<A, X::rank>();
  const auto& source = detail::resident(tile);
  Tile<detail::Element<X>, typename X::Shape_, typename X::Storage_,
       detail::Lift<detail::Grain, detail::replaced(detail::ints_of(typename X::Grain_{}), a, 1)>>
      result;
  const auto inside = [](int64 position) {
    return static_cast<int>(
        detail::least<int64>(detail::greatest<int64>(position, 0), X::extent(a)));
  };
  result.values_ = source.values_;
  result.valid_ = source.valid_;
  result.valid_[a] = detail::intersect(source.valid_[a], {inside(begin), inside(end)});
  return result;
}

/// In place of a shape, asks a load or a constant to lie in the same threads as `tile`, so that
/// combining the two moves nothing. `shape` is the tile's own, with any axes cut down to 1.
template <detail::TileLike X, int... Extents>
TILERY_KERNEL constexpr auto like(const X& /*tile*/, Shape<Extents...> /*shape*/) {
  using S = Shape<Extents...>;
  constexpr detail::Broadcast joint = detail::broadcast_of<2>(
      {{detail::outline_of<X>(), {detail::ints_of(S{}), detail::repeated(0, S::rank), 0}}},
      X::rank);
  static_assert(S::rank == X::rank && joint.possible && joint.leader == 0,
                "like(tile, shape): each extent must be the tile's or 1");
  return detail::Like<S, typename X::Storage_::template Projected<S>>{};
}
template <detail::TileLike X>
TILERY_KERNEL constexpr auto like(const X& /*tile*/) {
  return detail::Like<typename X::Shape_, typename X::Storage_>{};
}

/// A whole tile of `value`, with its type and with `tile`'s shape.
template <detail::TileLike X, detail::ScalarLike Value>
TILERY_KERNEL auto full_like(const X& /*tile*/, Value value) {
  return detail::generate<X>(detail::Constant<detail::Element<Value>>{value});
}

/// The int positions 0, 1, ... along one of `tile`'s axes; every other axis has extent 1.
template <detail::TileLike X, int A>
TILERY_KERNEL auto iota(const X& /*tile*/, Axis<A> /*axis*/) {
  constexpr int a = detail::checked_axis<A, X::rank>();
  using S = detail::Lift<Shape, detail::replaced(detail::repeated(1, X::rank), a, X::extent(a))>;
  return detail::generate<detail::Like<S, typename X::Storage_::template Projected<S>>>(
      detail::Position<a>{});
}

/// How many positions along an axis are valid.
template <detail::TileLike X, int A>
TILERY_KERNEL int count(const X& tile, Axis<A> /*axis*/) {
  return tile.valid_[detail::checked_axis<A, X::rank>()].size();
}

/// How many elements are valid.
template <detail::TileLike X>
TILERY_KERNEL int count(const X& tile) {
  int total = 1;
  TILERY_UNROLL
  for (int a = 0; a < X::rank; ++a) total *= tile.valid_[a].size();
  return total;
}

/// The value of a whole tile of one element, as a scalar that may steer loops and branches.
template <detail::TileLike X>
TILERY_KERNEL detail::Element<X> item(const X& tile) {
  static_assert(X::Shape_::size == 1, "item needs a tile of one element: reduce or extract first");
  static_assert(X::Grain_::whole, "item needs a whole tile: use ty::fill");
  static_assert(!detail::ThreadGroupOf<X>::pipelined,
                "a pipelined kernel cannot depend on tile values: read scalars with block.read");
  return detail::resident(tile).values_[0];
}

}  // namespace tilery
