// map: applies a scalar function to tiles and scalars that broadcast together. Every elementwise
// operation is one.
#pragma once

#include <tilery/core/arithmetic.hpp>
#include <tilery/core/tuple.hpp>
#include <tilery/tile/fence.hpp>
#include <tilery/tile/relabel.hpp>
#include <tilery/tile/tile.hpp>

namespace tilery {
namespace detail {

/// What broadcasting needs to know of an operand. A scalar has no extents.
struct Outline {
  Ints extents;
  Ints grains;
  int element_bytes = 0;
};

template <class X>
TILERY_KERNEL constexpr Outline outline_of() {
  if constexpr (TileLike<X>) {
    return {ints_of(typename X::Shape_{}), ints_of(typename X::Grain_{}), sizeof(Element<X>)};
  } else {
    return {};
  }
}

struct Broadcast {
  Ints extents;
  Ints grains;
  bool possible = true;
  int leader = -1;  ///< The operand that costs most to move, among those that have the full shape.
};

/// The operands must have one rank.
template <int N>
TILERY_KERNEL constexpr Broadcast broadcast_of(const Array<Outline, N>& operands, int rank) {
  Broadcast result{repeated(1, rank), repeated(0, rank)};
  for (const Outline& x : operands.items) {
    for (int a = 0; a < x.extents.count; ++a) {
      result.extents[a] = greatest(result.extents[a], x.extents[a]);
    }
  }
  for (int i = 0; i < N; ++i) {
    const Outline& x = operands[i];
    for (int a = 0; a < x.extents.count; ++a) {
      const bool full = x.extents[a] == result.extents[a];
      result.possible = result.possible && (full || x.extents[a] == 1);
      // A widened axis is either whole or empty.
      const int grain = full || x.grains[a] == 0 ? x.grains[a] : result.extents[a];
      result.grains[a] = gcd(result.grains[a], grain);
    }
    if (x.extents == result.extents &&
        (result.leader < 0 || x.element_bytes > operands[result.leader].element_bytes)) {
      result.leader = i;
    }
  }
  return result;
}

template <int I, class X, class... Rest>
struct Pick : Pick<I - 1, Rest...> {};
template <class X, class... Rest>
struct Pick<0, X, Rest...> : Type<X> {};

template <class X, class... Rest>
struct FirstTile : If<TileLike<X>, Type<X>, FirstTile<Rest..., X>> {};

template <class... Xs>
TILERY_KERNEL constexpr int highest_rank() {
  int rank = 0;
  ((rank = greatest(rank, outline_of<Xs>().extents.count)), ...);
  return rank;
}

template <class Result, class X>
TILERY_KERNEL void narrow_validity(Result& result, const X& x) {
  if constexpr (TileLike<X>) {
    TILERY_UNROLL
    for (int a = 0; a < X::rank; ++a) {
      if (nth(typename X::Grain_{}, a) == 0) continue;
      const Interval widened{0, x.valid_[a].size() * Result::extent(a)};
      result.valid_[a] =
          intersect(result.valid_[a], X::extent(a) == Result::extent(a) ? x.valid_[a] : widened);
    }
  }
}

/// Whether operand X lies where a result in Storage needs it.
template <class Storage, class X>
TILERY_KERNEL constexpr bool conforms_to() {
  if constexpr (TileLike<X>) {
    return is_same<typename X::Storage_, typename Storage::template Projected<typename X::Shape_>>;
  }
  return true;
}

/// Where to put a result of shape S that none of its operands has. A row and a column that were
/// made from an accumulator meet where it lies, so that a mask of it moves nothing.
template <class S, class ThreadGroup, class... Xs>
struct Meeting {
  TILERY_KERNEL static constexpr auto choose() {
    using Usual = typename ThreadGroup::template Storage<S, S::rank - 1>;
    if constexpr (S::rank == 2 && !(conforms_to<Usual, Xs>() && ...)) {
      using Matrix = typename ThreadGroup::template MatrixStorage<S>;
      return Type<If<(conforms_to<Matrix, Xs>() && ...), Matrix, Usual>>{};
    } else {
      return Type<Usual>{};
    }
  }
  using Storage_ = typename decltype(choose())::type;
};

/// Maps operands that are already resident and of one rank.
template <class F, class... Xs>
TILERY_KERNEL auto map_resident(const F& f, const Xs&... xs) {
  using First = typename FirstTile<Xs...>::type;
  constexpr Broadcast joint = broadcast_of<sizeof...(Xs)>({{outline_of<Xs>()...}}, First::rank);
  static_assert(
      joint.possible,
      "these tile shapes do not broadcast: along each axis the extents must be equal or 1");
  using S = Lift<Shape, joint.extents>;
  using T = Plain<decltype(f(declare<Element<Xs>>()...))>;
  using Leader =
      typename Pick<joint.leader + 1, Meeting<S, ThreadGroupOf<First>, Xs...>, Xs...>::type;
  Tile<T, S, typename Leader::Storage_, Lift<Grain, joint.grains>> result;
  if constexpr (joint.possible) {
    (narrow_validity(result, xs), ...);
    map_values(typename Leader::Storage_{}, result, f, xs...);
  }
  return result;
}

/// As `map`, but a function that returns a Tuple gives one tile of tuples.
template <class F, class... Xs>
TILERY_KERNEL auto map_zipped(const F& f, const Xs&... xs) {
  return map_resident(f, with_rank<highest_rank<Xs...>()>(resident(xs))...);
}

/// As `map_zipped`, with the result behind an arithmetic fence.
template <class F, class... Xs>
TILERY_KERNEL auto map_fenced(const F& f, const Xs&... xs) {
  auto result = map_zipped(f, xs...);
  arithmetic_fence<F>(result);
  return result;
}

struct Zip {
  template <class... Ts>
  TILERY_KERNEL Tuple<Ts...> operator()(Ts... values) const {
    return Tuple<Ts...>(values...);
  }
};

template <int I>
struct Member {
  template <class T>
  TILERY_KERNEL auto operator()(const T& tuple) const {
    return tilery::get<I>(tuple);
  }
};

template <class X, int... Is, class... Ts>
TILERY_KERNEL auto unzip(const X& tile, const Slots<Sequence<Is...>, Ts...>* /*element*/) {
  return Tuple<TileOf<Ts, X>...>(map_resident(Member<Is>{}, tile)...);
}

/// A tile of tuples as a tuple of tiles.
template <class X>
TILERY_KERNEL auto unzip(const X& tile) {
  return unzip(tile, static_cast<const Element<X>*>(nullptr));
}

}  // namespace detail

/// f(elements...) at every position. The result is valid where all operands are; elsewhere f sees
/// arbitrary values. A function that returns a Tuple gives a Tuple of tiles.
template <class F, class... Xs>
  requires(detail::Operands<Xs...>)
TILERY_KERNEL auto map(const F& f, const Xs&... operands) {
  if constexpr (detail::is_tuple<decltype(f(detail::declare<detail::Element<Xs>>()...))>) {
    return detail::unzip(detail::map_fenced(f, operands...));
  } else {
    return detail::map_fenced(f, operands...);
  }
}

}  // namespace tilery
