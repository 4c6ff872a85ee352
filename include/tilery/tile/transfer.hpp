// Loads and stores of a tile's window: their checks, types and options, for either back end.
#pragma once

#include <tilery/tile/partition.hpp>
#include <tilery/tile/values.hpp>
#include <tilery/tile/window.hpp>

namespace tilery {
namespace detail {

template <class T>
struct Outside {
  T value;
};

template <class T>
inline constexpr bool is_outside = false;
template <class T>
inline constexpr bool is_outside<Outside<T>> = true;

}  // namespace detail

/// As the last argument of a load or gather: the value of whatever lies outside the view or in a
/// pad's border. The tile comes back whole.
template <detail::ScalarLike T>
TILERY_KERNEL constexpr detail::Outside<T> outside(T value) {
  return {value};
}

namespace detail {

/// The `outside` value among a call's arguments, or zero.
template <class T, class... Args>
TILERY_KERNEL T outside_value(const Args&... args) {
  T value{};
  [[maybe_unused]] const auto take = [&]<class Arg>(const Arg& arg) {
    // A compiler cannot see through a conversion to a narrow float, even that of zero.
    if constexpr (is_outside<Arg>) {
      if (!Integer<decltype(arg.value)> || convert<double>(resident(arg.value)) != 0)
        value = to_element<T>(arg.value);
    }
  };
  (take(args), ...);
  return value;
}

/// The integers among a call's arguments.
template <int Rank, class... Args>
TILERY_KERNEL Coordinate<Rank> index_among(const Args&... args) {
  constexpr bool integers = ((Integer<Args> || is_outside<Args>) && ...);
  constexpr bool complete = (0 + ... + (is_outside<Args> ? 0 : 1)) == Rank;
  static_assert(integers, "a tile index is made of integers: gather and scatter take index tiles");
  static_assert(complete, "give one index for each axis of the view");
  Coordinate<Rank> index{};
  if constexpr (integers && complete) {
    int a = 0;
    const auto take = [&]<class Arg>(const Arg& arg) {
      if constexpr (Integer<Arg>) index[a++] = static_cast<int64>(arg);
    };
    (take(args), ...);
  }
  return index;
}

/// The shape and storage that a Shape or a `like` asks for.
template <class ThreadGroup, class Form, int Fastest = -1>
struct FormOf : Form {};
template <class ThreadGroup, int... Extents, int Fastest>
struct FormOf<ThreadGroup, Shape<Extents...>, Fastest>
    : Like<Shape<Extents...>,
           typename ThreadGroup::template Storage<
               Shape<Extents...>, (Fastest < 0 ? int{sizeof...(Extents)} - 1 : Fastest)>> {};

template <class V, class S>
TILERY_KERNEL constexpr bool fits() {
  static_assert(is_view<V>, "loads and stores need a view: wrap a pointer with ty::view");
  if constexpr (is_view<V>) {
    static_assert(S::rank <= V::rank, "a tile cannot have more axes than its view");
    return S::rank <= V::rank;
  }
  return false;
}

template <class V>
TILERY_KERNEL constexpr bool writable() {
  constexpr bool can = is_same<decltype(V::data_), typename V::value_type*>;
  static_assert(can, "cannot store to a view of const elements");
  return can;
}

/// A bool travels as a byte, since any nonzero byte in memory is true.
template <class T>
using StoredAs = If<is_same<T, bool>, uint8, T>;

template <bool Tiled, class Form, class Context, class V, class... Args>
TILERY_KERNEL auto load_tile(const Context& context, const V& view, const Args&... args) {
  using ThreadGroup = typename Context::ThreadGroup;
  using S = typename FormOf<ThreadGroup, Form>::Shape_;
  if constexpr (!fits<V, S>()) {
    return WholeTile<float, S, ThreadGroup>{};
  } else {
    using T = typename V::value_type;
    using Place = Window<V, S, Tiled>;
    using Storage = typename FormOf<ThreadGroup, Form, Place::fastest>::Storage_;
    const Place window(view, index_among<V::rank>(args...));
    const T border = outside_value<T>(args...);
    const auto read = [&] {
      // A back end gives a whole tile the border's value wherever the window is not valid.
      constexpr bool whole = (is_outside<Args> || ...);
      Tile<StoredAs<T>, S, Storage, If<whole, Whole<S::rank>, Lift<Grain, Place::grains()>>> tile;
      if constexpr (!whole) tile.valid_ = window.valid;
      context.before_read();
      load_values(Storage{}, tile, window, static_cast<StoredAs<T>>(border));
      return tile;
    };
    if constexpr (is_same<T, bool>) {
      return cast<bool>(read());
    } else {
      return read();
    }
  }
}

template <bool Tiled, class Context, class V, class X, class... Args>
TILERY_KERNEL void store_tile(const Context& context, const V& view, const X& x,
                              const Args&... args) {
  if constexpr (!TileLike<X>) {
    static_assert(never<X>, "store takes the view, then the tile, then the indices");
  } else if constexpr (fits<V, typename X::Shape_>()) {
    if constexpr (writable<V>()) {
      using T = typename V::value_type;
      Window<V, typename X::Shape_, Tiled> window(view, index_among<V::rank>(args...));
      TILERY_UNROLL
      for (int a = 0; a < X::rank; ++a) window.valid[a] = intersect(window.valid[a], x.valid_[a]);
      const auto& converted = as<T>(x);
      const auto& tile = as<StoredAs<T>>(converted);
      context.before_write(window);
      store_values(typename Plain<decltype(tile)>::Storage_{}, tile, window);
    }
  }
}

}  // namespace detail
}  // namespace tilery
