// Window: the place of one tile in a view, and the part of it that lies inside.
#pragma once

#include <tilery/tile/validity.hpp>
#include <tilery/tile/view.hpp>

namespace tilery::detail {

/// `Tiled` says that the origin is a multiple of the tile's extents.
template <class V, class S, bool Tiled>
struct Window {
  using View = V;
  using Addressing = typename V::Addressing_;
  static constexpr bool tiled = Tiled;
  /// The view's first axes, which the tile lacks.
  static constexpr int leading = V::rank - S::rank;
  /// The tile's axis that is most likely to be contiguous in memory.
  static constexpr int fastest =
      Addressing::fastest >= leading ? Addressing::fastest - leading : S::rank - 1;
  static constexpr bool follows_view = fastest + leading == Addressing::fastest;

  TILERY_KERNEL static constexpr Ints grains() {
    const int known = Tiled && follows_view ? gcd(V::divisor_, S::extent(fastest)) : 1;
    return replaced(repeated(1, S::rank), fastest, known);
  }

  V view;
  Coordinate<V::rank> origin;
  Box<S::rank> valid;

  /// `index` counts tiles when Tiled, and otherwise elements.
  TILERY_KERNEL Window(const V& viewed, const Coordinate<V::rank>& index)
      : view(viewed), origin(index), valid{} {
    const auto lengths = view.addressing_.extents();
    bool reachable = true;
    TILERY_UNROLL
    for (int a = 0; a < leading; ++a) {
      reachable = reachable && static_cast<uint64>(index[a]) < static_cast<uint64>(lengths[a]);
    }
    TILERY_UNROLL
    for (int a = 0; a < S::rank; ++a) {
      const int extent = S::extent(a);
      const int64 length = a > 0 || reachable ? lengths[leading + a] : 0;
      int64& start = origin[leading + a];
      if constexpr (Tiled) {
        // Unsigned, so that a negative index is as far outside as a large one.
        const auto tile = static_cast<uint64>(start);
        const uint64 full = static_cast<uint64>(length) / extent;
        const auto rest = static_cast<int>(static_cast<uint64>(length) % extent);
        valid[a] = {0, tile < full ? extent : tile == full ? rest : 0};
        start = static_cast<int64>(tile * extent);
      } else {
        valid[a] = clip(start, extent, length);
      }
    }
  }

  TILERY_KERNEL bool empty() const {
    bool none = false;
    TILERY_UNROLL
    for (int a = 0; a < S::rank; ++a) none = none || valid[a].size() == 0;
    return none;
  }

  /// Whether all of the tile lies inside. Unlike `valid`, this takes only a few instructions.
  TILERY_KERNEL bool interior() const {
    const auto lengths = view.addressing_.extents();
    bool inside = true;
    TILERY_UNROLL
    for (int a = 0; a < V::rank; ++a) {
      const int extent = a < leading ? 1 : S::extent(greatest(a - leading, 0));
      const int64 places = greatest<int64>(lengths[a] - extent + 1, 0);
      inside &= static_cast<uint64>(origin[a]) < static_cast<uint64>(places);
    }
    return inside;
  }

  /// Wraps around if the window lies very far outside, where nothing is valid.
  TILERY_KERNEL Coordinate<V::rank> coordinate(const Point<S::rank>& point) const {
    Coordinate<V::rank> result = origin;
    TILERY_UNROLL
    for (int a = 0; a < S::rank; ++a) {
      result[leading + a] = static_cast<int64>(static_cast<uint64>(origin[leading + a]) + point[a]);
    }
    return result;
  }

  TILERY_KERNEL Address locate(const Point<S::rank>& point) const {
    return view.addressing_.locate(coordinate(point));
  }
};

}  // namespace tilery::detail
