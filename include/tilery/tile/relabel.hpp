// Reorders a tile's axes, and adds or drops axes of extent 1. Validity follows the axes.
#pragma once

#include <tilery/tile/tile.hpp>

namespace tilery {
namespace detail {

/// Axis a of the result is axis Sources[a] of the tile, or a new one of extent 1 where that is -1.
template <int... Sources, class T, class S, class Storage, class G>
TILERY_KERNEL auto relabel(const Tile<T, S, Storage, G>& tile, Sequence<Sources...> sources) {
  using Target = typename Storage::template Relabelled<Sequence<Sources...>>;
  Tile<T, Shape<(Sources < 0 ? 1 : S::extent(Sources))...>, Target,
       Grain<(Sources < 0 ? 0 : nth(G{}, Sources))...>>
      result;
  result.valid_ = {{(Sources < 0 ? Interval{0, 1} : tile.valid_[Sources < 0 ? 0 : Sources])...}};
  relabel_values(Storage{}, result, tile, sources);
  return result;
}

TILERY_KERNEL constexpr Ints padded_axes(int rank, int to) {
  Ints sources;
  for (int a = rank - to; a < rank; ++a) sources.push(a < 0 ? -1 : a);
  return sources;
}

/// An operand of `map` with more axes, whose values are still those of the tile X.
template <class Result, class X>
struct Borrowed {
  using value_type = Element<X>;
  using Shape_ = typename Result::Shape_;
  using Storage_ = typename Result::Storage_;
  using Grain_ = typename Result::Grain_;
  static constexpr int rank = Result::rank;
  TILERY_KERNEL static constexpr int extent(int axis) { return Shape_::extent(axis); }

  const decltype(X::values_)& values_;
  Box<rank> valid_;
};

/// Puts axes of extent 1 before a tile's own, as broadcasting does. Scalars pass through.
template <int Rank, class X>
TILERY_KERNEL decltype(auto) with_rank(const X& x) {
  if constexpr (!TileLike<X>) {
    return x;
  } else if constexpr (X::rank >= Rank) {
    return x;
  } else {
    using Sources = Lift<Sequence, padded_axes(X::rank, Rank)>;
    if constexpr (requires { X::Storage_::row_major; }) {
      using Result = decltype(relabel(x, Sources{}));
      Borrowed<Result, X> borrowed{x.values_, whole_box(Result::shape())};
      for (int a = 0; a < X::rank; ++a) borrowed.valid_[Rank - X::rank + a] = x.valid_[a];
      return borrowed;
    } else {
      return relabel(x, Sources{});
    }
  }
}

}  // namespace detail

/// Axis a of the result is axis Order[a] of the tile.
template <int... Order, detail::TileLike X>
TILERY_KERNEL auto permute(const X& tile) {
  constexpr bool permutation =
      sizeof...(Order) == X::rank &&
      ((Order >= 0 && Order < X::rank ? 1 << Order : 0) | ... | 0) == (1 << X::rank) - 1;
  static_assert(permutation, "permute<...> must name each axis of the tile once");
  using Sources = detail::If<permutation, detail::Sequence<Order...>, detail::Indices<X::rank>>;
  return detail::relabel(detail::resident(tile), Sources{});
}

/// Swaps the last two axes.
template <class T, class S, class Storage, class G>
TILERY_KERNEL auto transpose(const Tile<T, S, Storage, G>& tile) {
  static_assert(S::rank >= 2, "transpose needs a tile of 2 or more axes");
  if constexpr (S::rank == 4) {
    return permute<0, 1, 3, 2>(tile);
  } else if constexpr (S::rank == 3) {
    return permute<0, 2, 1>(tile);
  } else if constexpr (S::rank == 2) {
    return permute<1, 0>(tile);
  } else {
    return tile;
  }
}

}  // namespace tilery
