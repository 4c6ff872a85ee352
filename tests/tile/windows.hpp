// Run-time tile positions of any rank, and the ones worth trying.
#pragma once

#include "support/arrays.hpp"

namespace support {

/// A coordinate as a kernel's argument.
struct Index {
  int64 at[4];

  explicit Index(const At& from) : at{from[0], from[1], from[2], from[3]} {}

  /// f(at[0], ..., at[Rank - 1]).
  template <int Rank, class F, class... Done>
  TILERY_KERNEL auto spell(const F& f, Done... done) const {
    if constexpr (sizeof...(Done) == Rank) {
      return f(done...);
    } else {
      return spell<Rank>(f, done..., at[sizeof...(Done)]);
    }
  }
};

template <class S, class Block, class View>
TILERY_KERNEL auto load_at(Block block, const View& view, const Index& origin) {
  return origin.spell<S::rank>([&](auto... at) { return block.load_at(view, S{}, at...); });
}

template <class Block, class View, class X>
TILERY_KERNEL void store_at(Block block, const View& view, const X& tile, const Index& origin) {
  origin.spell<X::rank>([&](auto... at) { block.store_at(view, tile, at...); });
}

template <class S>
At extents_of(S /*shape*/) {
  At extents{};
  for (int a = 0; a < S::rank; ++a) extents[a] = S::extent(a);
  return extents;
}

/// A tile at `origin` of an array of `extents`.
struct Window {
  int rank;
  At extents;
  At origin;

  [[nodiscard]] bool has(int axis, int64 i) const {
    return 0 <= origin[axis] + i && origin[axis] + i < extents[axis];
  }
  /// Whether the tile's point is valid along every axis but `except`.
  [[nodiscard]] bool has(const At& point, int except = -1) const {
    bool inside = true;
    for (int a = 0; a < rank; ++a) inside = inside && (a == except || has(a, point[a]));
    return inside;
  }
  [[nodiscard]] At coordinate(At point) const {
    for (int a = 0; a < rank; ++a) point[a] += origin[a];
    return point;
  }
  friend std::ostream& operator<<(std::ostream& out, const Window& w) {
    return out << "the tile at " << text(w.rank, w.origin) << " of " << text(w.rank, w.extents);
  }
};

/// Whole; along each axis short at the end, short at both ends and empty; and short along all.
inline std::vector<Window> windows(int rank, const At& tile) {
  std::vector<Window> all{{rank, tile, {}}, {rank, tile, {}}};
  for (int a = 0; a < rank; ++a) {
    all[1].extents[a] = tile[a] / 2 + 1;
    for (const auto& [extent, origin] :
         {std::pair<int64, int64>{tile[a] - 1, 0}, {tile[a] / 3 + 1, -tile[a] / 4 - 1}, {2, 2}}) {
      all.push_back(all[0]);
      all.back().extents[a] = extent;
      all.back().origin[a] = origin;
    }
  }
  return all;
}

}  // namespace support
