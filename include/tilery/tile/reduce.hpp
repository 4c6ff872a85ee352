// Reductions. Each ignores the elements that are not valid, and keeps its axis with extent 1.
#pragma once

#include <tilery/tile/promotion.hpp>
#include <tilery/tile/reducers.hpp>

namespace tilery {
namespace detail {

/// A reduction along axis A over any number of tiles of X's form. `add` needs no communication
/// between threads; only `result` does.
template <class X, int A, class R>
class Running {
  using Storage = typename X::Storage_;
  using S = Lift<Shape, replaced(ints_of(typename X::Shape_{}), A, 1)>;

 public:
  using Result = Tile<typename R::State, S, typename Storage::template Projected<S>,
                      Lift<Grain, replaced(ints_of(typename X::Grain_{}), A, 0)>>;

  TILERY_KERNEL explicit Running(const R& reducer) : reducer_(reducer) { clear(); }

  TILERY_KERNEL void clear() {
    generate_values(typename Result::Storage_{}, partial_,
                    Constant<typename R::State>{reducer_.identity});
  }

  /// Takes the tile's validity along the other axes. Its extent along A need not be X's.
  template <TileLike Y>
  TILERY_KERNEL void add(const Y& tile) {
    TILERY_UNROLL
    for (int a = 0; a < X::rank; ++a) {
      if (a != A) partial_.valid_[a] = tile.valid_[a];
    }
    fold_values(typename Y::Storage_{}, partial_, tile, Axis<A>{}, reducer_);
  }

  TILERY_KERNEL void add(const Running& other) {
    partial_.valid_ = other.partial_.valid_;
    map_values(typename Result::Storage_{}, partial_, reducer_.combine, partial_, other.partial_);
  }

  [[nodiscard]] TILERY_KERNEL Result result() const {
    Result total = partial_;
    join_values(Storage{}, total, Axis<A>{}, reducer_);
    return total;
  }

 private:
  R reducer_;
  Result partial_;  // Each thread's own share: its copies of one element differ until `result`.
};

template <int A, class X, class R>
TILERY_KERNEL auto reduce_with(const X& tile, const R& reducer) {
  Running<X, checked_axis<A, X::rank>(), R> running(reducer);
  running.add(tile);
  auto result = running.result();
  arithmetic_fence<decltype(reducer.combine)>(result);
  return result;
}

template <int A, class X, class R>
TILERY_KERNEL auto reduce_through(const X& tile, const R& reducer) {
  if constexpr (A == 0) {
    return reduce_with<0>(tile, reducer);
  } else {
    return reduce_through<A - 1>(reduce_with<A>(tile, reducer), reducer);
  }
}

template <class X>
using Compared = Widened<Element<X>>;
template <class X>
using Summed =
    If<is_float<Element<X>>, Compared<X>, If<is_same<Element<X>, uint64>, uint64, int64>>;
template <class X>
using Truth = bool;

/// Each line's extreme and its first position: by finding the value, and then looking for it.
template <bool Largest, bool SkipNan, class X, int A>
TILERY_KERNEL auto search_twice(const X& tile, Axis<A> along) {
  using T = Element<X>;
  const auto extreme = [] {
    if constexpr (Largest) {
      return maximising<T>();
    } else {
      return minimising<T>();
    }
  }();
  const auto counted = [worst = extreme.identity](T x) {
    return SkipNan && fn::NotEqual{}(x, x) ? worst : x;
  };
  const auto best = reduce_with<A>(map_zipped(counted, tile), extreme);
  const auto place = [](T x, T wanted, int position) {
    const bool found = (x == wanted) | (!SkipNan && fn::NotEqual{}(x, x));
    return found ? position : highest<int>();
  };
  return map_zipped(
      Rank{}, best,
      reduce_with<A>(map_zipped(place, tile, best, iota(tile, along)), minimising<int>()));
}

template <bool Largest, bool SkipNan, class X, int A>
TILERY_KERNEL auto search(const X& x, Axis<A> along) {
  const auto& tile = as<Compared<X>>(x);
  const Interval valid = tile.valid_[checked_axis<A, X::rank>()];
  const Found<SkipNan> found{valid.size() > 0 ? valid.begin : 0};
  if constexpr (requires { ThreadGroupOf<X>::searches_in_two_passes; }) {
    return map_zipped(found, search_twice<Largest, SkipNan>(tile, along));
  } else {
    return map_zipped(found, reduce_with<A>(map_zipped(Rank{}, tile, iota(tile, along)),
                                            ranking<Compared<X>, int, Largest, SkipNan>()));
  }
}

/// Runs `f` on a tile with a custom reducer, or on a tuple of tiles as one tile of tuples.
template <class X, class Identity, class Combine, class F>
TILERY_KERNEL auto with_custom(const X& x, const Identity& identity, const Combine& combine, F f) {
  if constexpr (is_tuple<X>) {
    const auto zipped = unpack(x, [](const auto&... tiles) { return map_zipped(Zip{}, tiles...); });
    using State = Element<Plain<decltype(zipped)>>;
    static_assert(is_same<State, Identity>,
                  "the identity must be a Tuple of exactly the tiles' element types");
    return unzip(f(zipped, Reducer<State, Combine, false>{identity, combine}));
  } else {
    return f(resident(x),
             Reducer<Element<X>, Combine, false>{to_element<Element<X>>(identity), combine});
  }
}

}  // namespace detail

// With no axis, each of these reduces over all of them.
#define TILERY_DETAIL_REDUCTION(name, State, reducer)                                      \
  template <detail::TileLike X, int A>                                                     \
  TILERY_KERNEL auto name(const X& tile, Axis<A> /*axis*/) {                               \
    using T = detail::State<X>;                                                            \
    return detail::reduce_with<A>(detail::as<T>(tile), detail::reducer<T>());              \
  }                                                                                        \
  template <detail::TileLike X>                                                            \
  TILERY_KERNEL auto name(const X& tile) {                                                 \
    using T = detail::State<X>;                                                            \
    return detail::reduce_through<X::rank - 1>(detail::as<T>(tile), detail::reducer<T>()); \
  }                                                                                        \
  template <detail::TileLike X>                                                            \
  TILERY_KERNEL auto name(const X& tile, int /*axis*/) {                                   \
    static_assert(detail::never<X>, "an axis is static: write ty::axis<1>, not 1");        \
    return name(tile);                                                                     \
  }
TILERY_DETAIL_REDUCTION(sum, Summed, summing)
TILERY_DETAIL_REDUCTION(prod, Summed, multiplying)
TILERY_DETAIL_REDUCTION(max, Compared, maximising)
TILERY_DETAIL_REDUCTION(min, Compared, minimising)
TILERY_DETAIL_REDUCTION(any, Truth, maximising)
TILERY_DETAIL_REDUCTION(all, Truth, minimising)
#undef TILERY_DETAIL_REDUCTION

#define TILERY_DETAIL_MISTAKEN(name, meant)                                          \
  template <detail::TileLike X, class Y>                                             \
    requires(detail::Operands<X, Y> && !detail::is_same<Y, int>)                     \
  TILERY_KERNEL X name(const X& tile, const Y& /*other*/) {                          \
    static_assert(detail::never<X>,                                                  \
                  "ty::" #name " reduces a tile: for two operands use ty::" #meant); \
    return tile;                                                                     \
  }
TILERY_DETAIL_MISTAKEN(max, maximum)
TILERY_DETAIL_MISTAKEN(min, minimum)
#undef TILERY_DETAIL_MISTAKEN

// The int position of the first NaN, else of the first extreme. The nan forms skip NaN.
#define TILERY_DETAIL_SEARCH(name, largest, skip_nan)      \
  template <detail::TileLike X, int A>                     \
  TILERY_KERNEL auto name(const X& tile, Axis<A> along) {  \
    return detail::search<largest, skip_nan>(tile, along); \
  }
TILERY_DETAIL_SEARCH(argmax, true, false)
TILERY_DETAIL_SEARCH(argmin, false, false)
TILERY_DETAIL_SEARCH(nanargmax, true, true)
TILERY_DETAIL_SEARCH(nanargmin, false, true)
#undef TILERY_DETAIL_SEARCH

/// Reduces a tile, or a Tuple of tiles, with a `combine` that is associative and commutative.
/// For a Tuple, `identity` and the arguments and result of `combine` are Tuples of elements.
template <class X, int A, class Identity, class Combine>
TILERY_KERNEL auto reduce(const X& tiles, Axis<A> /*axis*/, const Identity& identity,
                          const Combine& combine) {
  return detail::with_custom(tiles, identity, combine, [](const auto& tile, const auto& reducer) {
    return detail::reduce_with<A>(tile, reducer);
  });
}

}  // namespace tilery
