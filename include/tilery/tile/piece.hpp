// Piece: a tile together with its place in a buffer through which elements change position.
#pragma once

#include <tilery/core/arithmetic.hpp>
#include <tilery/tile/shape.hpp>

namespace tilery::detail {

template <class S>
using RowMajor = Lift<Sequence, pitches_of(ints_of(S{}))>;

/// The element at a point lies at `start` plus the point times Pitches. `start` is a multiple of
/// `Step`; by default, of the tile's last extent.
template <class X, class P, int Step>
struct Piece {
  using Tile = Plain<X>;
  using Pitches = P;
  static constexpr int step = Step;
  X& tile;
  int start;

  TILERY_KERNEL static constexpr int offset(const Point<Tile::rank>& point) {
    int sum = 0;
    TILERY_UNROLL
    for (int a = 0; a < Tile::rank; ++a) sum += point[a] * nth(P{}, a);
    return sum;
  }
};

template <int Step = -1, class X, class P>
TILERY_KERNEL auto piece(X&& tile, P /*pitches*/, int start) {
  using Source = Plain<X>;
  using Held = If<is_same<X, Source&>, Source, const Source>;
  return Piece<Held, P, (Step < 0 ? Source::extent(Source::rank - 1) : Step)>{tile, start};
}

}  // namespace tilery::detail
