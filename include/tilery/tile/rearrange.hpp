// Operations that move elements to other positions: broadcast, reshape, extract and concatenate.
//
// The last three are one primitive. Each source is written into an imaginary row-major buffer, and
// the result is read from it; a Piece says where in that buffer a tile lies.
#pragma once

#include <tilery/tile/map.hpp>
#include <tilery/tile/piece.hpp>
#include <tilery/tile/values.hpp>

namespace tilery {
namespace detail {

/// The relabelling that gives `to` by adding axes of extent 1 and dropping whole ones, if any does.
TILERY_KERNEL constexpr Ints unit_reshape(const Ints& from, const Ints& grains, const Ints& to) {
  Ints sources;
  int a = 0;
  for (const int extent : to) {
    while (a < from.count && from[a] == 1 && grains[a] == 0) ++a;
    if (a < from.count && from[a] == extent) {
      sources.push(a++);
    } else if (extent == 1) {
      sources.push(-1);
    } else {
      return {};
    }
  }
  while (a < from.count && from[a] == 1 && grains[a] == 0) ++a;
  return a == from.count ? sources : Ints{};
}

TILERY_KERNEL constexpr Ints extracted_grains(Ints grains, const Ints& extents) {
  for (int a = 0; a < grains.count; ++a)
    grains[a] = grains[a] == 0 ? 0 : gcd(grains[a], extents[a]);
  return grains;
}

template <int... Whole, int... Part>
TILERY_KERNEL constexpr bool divides(Shape<Part...> /*part*/, Shape<Whole...> /*whole*/) {
  if constexpr (sizeof...(Whole) == sizeof...(Part)) return ((Whole % Part == 0) && ...);
  return false;
}

/// Takes a tile of shape `Part` from one of shape `Whole` that lies in `From`. A back end may
/// specialise this for parts that it need not move.
template <class From, class Whole, class Part>
class Extractor {
 public:
  using Storage = typename From::ThreadGroup::template Storage<Part, Part::rank - 1>;

  template <class Result, class X>
  TILERY_KERNEL static void run(Result& result, const X& tile, const Point<Part::rank>& origin) {
    const auto source = piece(tile, RowMajor<Whole>{}, 0);
    rearrange_values(typename From::ThreadGroup{}, Int<Whole::size>{},
                     piece(result, RowMajor<Whole>{}, source.offset(origin)), source);
  }
};

template <class S, class X>
TILERY_KERNEL auto extract_at(const X& tile, const Point<S::rank>& index) {
  using Way = Extractor<typename X::Storage_, typename X::Shape_, S>;
  Tile<Element<X>, S, typename Way::Storage,
       Lift<Grain, extracted_grains(ints_of(typename X::Grain_{}), ints_of(S{}))>>
      result;
  Point<S::rank> origin{};
  TILERY_UNROLL
  for (int a = 0; a < S::rank; ++a) {
    require(0 <= index[a] && index[a] < X::extent(a) / S::extent(a),
            "extract: the index lies outside the tile");
    origin[a] = index[a] * S::extent(a);
    result.valid_[a] = intersect(
        result.valid_[a], {tile.valid_[a].begin - origin[a], tile.valid_[a].end - origin[a]});
    if (result.valid_[a].size() == 0) result.valid_[a] = {0, 0};
  }
  Way::run(result, tile, origin);
  return result;
}

}  // namespace detail

/// Repeats a tile along the axes where it has extent 1, or that it lacks.
template <detail::TileLike X, int... Extents>
TILERY_KERNEL auto broadcast(const X& tile, Shape<Extents...> /*shape*/) {
  using Target = detail::WholeTile<bool, Shape<Extents...>, detail::ThreadGroupOf<X>>;
  const auto result =
      detail::map_zipped([](bool /*target*/, detail::Element<X> x) { return x; },
                         detail::generate<Target>(detail::Constant<bool>{false}), tile);
  static_assert(detail::is_same<typename decltype(result)::Shape_, Shape<Extents...>>,
                "broadcast cannot make an axis shorter");
  return result;
}

/// The same elements in row-major order. Unless it only adds axes of extent 1 or drops whole ones,
/// the tile must be whole.
template <detail::TileLike X, int... Extents>
TILERY_KERNEL auto reshape(const X& tile, Shape<Extents...> /*shape*/) {
  using S = Shape<Extents...>;
  using From = typename X::Shape_;
  constexpr detail::Ints sources = detail::unit_reshape(
      detail::ints_of(From{}), detail::ints_of(typename X::Grain_{}), detail::ints_of(S{}));
  if constexpr (sources.count > 0) {
    return detail::relabel(detail::resident(tile), detail::Lift<detail::Sequence, sources>{});
  } else {
    static_assert(S::size == From::size, "reshape cannot change the number of elements");
    static_assert(X::Grain_::whole, "reshape needs a whole tile: use ty::fill");
    detail::WholeTile<detail::Element<X>, S, detail::ThreadGroupOf<X>> result;
    rearrange_values(detail::ThreadGroupOf<X>{}, Int<S::size>{},
                     detail::piece(result, detail::RowMajor<S>{}, 0),
                     detail::piece(detail::resident(tile), detail::RowMajor<From>{}, 0));
    return result;
  }
}

/// The smaller tile at a tile index, as `load` takes one from a view.
template <detail::TileLike X, int... Extents, detail::Integer... Is>
TILERY_KERNEL auto extract(const X& tile, Shape<Extents...> part, Is... index) {
  static_assert(detail::divides(decltype(part){}, typename X::Shape_{}),
                "extract: the shape must have the tile's rank and divide its extents");
  static_assert(sizeof...(Is) == X::rank, "extract needs one index for each axis");
  return detail::extract_at<Shape<Extents...>>(
      detail::resident(tile),
      {{static_cast<int>(detail::least<uint64>(static_cast<int64>(index), X::Shape_::size))...}});
}

template <detail::TileLike X, detail::TileLike Y, int A>
TILERY_KERNEL auto concatenate(const X& first, const Y& second, Axis<A> /*axis*/) {
  constexpr int a = detail::checked_axis<A, X::rank>();
  constexpr detail::Ints extents = detail::ints_of(typename X::Shape_{});
  static_assert(detail::replaced(extents, a, Y::extent(a)) == detail::ints_of(typename Y::Shape_{}),
                "concatenate: the tiles must have equal extents along every other axis");
  static_assert(detail::is_same<detail::Element<X>, detail::Element<Y>>,
                "concatenate: the tiles must have one element type: use ty::cast");
  static_assert(X::Grain_::whole && Y::Grain_::whole,
                "concatenate needs whole tiles: use ty::fill");
  using S = detail::Lift<Shape, detail::replaced(extents, a, X::extent(a) + Y::extent(a))>;
  using Pitches = detail::RowMajor<S>;
  constexpr int after_first = X::extent(a) * detail::nth(Pitches{}, a);
  detail::WholeTile<detail::Element<X>, S, detail::ThreadGroupOf<X>> result;
  rearrange_values(detail::ThreadGroupOf<X>{}, Int<S::size>{}, detail::piece(result, Pitches{}, 0),
                   detail::piece(detail::resident(first), Pitches{}, 0),
                   detail::piece<after_first>(detail::resident(second), Pitches{}, after_first));
  return result;
}

}  // namespace tilery
