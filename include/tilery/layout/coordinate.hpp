// Integer tuples as shapes, strides and coordinates: what it takes to evaluate a layout.
#pragma once

#include <tilery/core/config.hpp>
#include <tilery/core/int.hpp>
#include <tilery/core/traits.hpp>
#include <tilery/core/tuple.hpp>

namespace tilery {

/// The type of `_`, which in a coordinate means "all of this mode".
struct Underscore {};
TILERY_CONSTANT Underscore _{};

/// Whether a type alone determines its value.
template <class T>
inline constexpr bool is_static_v = __is_empty(detail::Plain<T>);

namespace detail {

template <class T>
inline constexpr bool is_int_tuple = Integer<T>;
template <class... Ts>
inline constexpr bool is_int_tuple<Tuple<Ts...>> = (is_int_tuple<Ts> && ...);

/// An integer, or a tuple of IntTuples.
template <class T>
concept IntTuple = is_int_tuple<T>;

template <class T>
inline constexpr bool has_underscore = is_same<T, Underscore>;
template <class... Ts>
inline constexpr bool has_underscore<Tuple<Ts...>> = (has_underscore<Ts> || ...);

template <class A, class B>
inline constexpr bool is_congruent = !is_tuple<A> && !is_tuple<B>;
template <class... As, class... Bs>
  requires(sizeof...(As) == sizeof...(Bs))
inline constexpr bool is_congruent<Tuple<As...>, Tuple<Bs...>> = (is_congruent<As, Bs> && ...);

/// Whether B is A with some of its leaves split into tuples.
template <class A, class B>
inline constexpr bool is_coarser = !is_tuple<A>;
template <class... As, class... Bs>
  requires(sizeof...(As) == sizeof...(Bs))
inline constexpr bool is_coarser<Tuple<As...>, Tuple<Bs...>> = (is_coarser<As, Bs> && ...);

}  // namespace detail

template <class... Ts>
TILERY_KERNEL constexpr Tuple<Ts...> make_coord(Ts... elements) {
  return Tuple<Ts...>(elements...);
}

namespace detail {

template <int I = 0, class T>
TILERY_KERNEL constexpr auto product_from(const T& t) {
  if constexpr (!is_tuple<T>) {
    return widen(t);
  } else if constexpr (I == rank_of<T>) {
    return _1{};
  } else {
    return times(product_from(get<I>(t)), product_from<I + 1>(t));
  }
}

template <int I = 0, class Coord, class Shape, class Stride>
TILERY_KERNEL constexpr auto offset_of(const Coord& coord, const Shape& shape,
                                       const Stride& stride) {
  if constexpr (!is_tuple<Shape>) {
    return times(coord, stride);
  } else if constexpr (I == rank_of<Shape>) {
    return _0{};
  } else if constexpr (is_tuple<Coord>) {
    return offset_of(get<I>(coord), get<I>(shape), get<I>(stride)) +
           offset_of<I + 1>(coord, shape, stride);
  } else if constexpr (I + 1 == rank_of<Shape> || is_same<Coord, _0>) {
    return offset_of(coord, get<I>(shape), get<I>(stride));
  } else {
    const auto extent = product_from(get<I>(shape));
    return offset_of(widen(coord) % extent, get<I>(shape), get<I>(stride)) +
           offset_of<I + 1>(widen(coord) / extent, shape, stride);
  }
}

}  // namespace detail

/// The product of all the integers, in 64 bits.
template <detail::IntTuple T>
TILERY_KERNEL constexpr auto product(const T& t) {
  return detail::product_from(t);
}

/// The offset of a coordinate. Where it has one integer for several modes, that integer is split
/// among them, first mode fastest, and the last of them takes whatever remains.
template <detail::IntTuple Coord, detail::IntTuple Shape, detail::IntTuple Stride>
TILERY_KERNEL constexpr auto crd2idx(const Coord& coord, const Shape& shape, const Stride& stride) {
  constexpr bool strides_fit = detail::is_congruent<Shape, Stride>;
  constexpr bool coord_fits = detail::is_coarser<Coord, Shape>;
  static_assert(strides_fit, "a stride must have its shape's nesting: one integer for each extent");
  static_assert(coord_fits, "a coordinate must be one integer, or have one entry for each mode");
  if constexpr (strides_fit && coord_fits) {
    return detail::offset_of(coord, shape, stride);
  } else {
    return _0{};
  }
}

}  // namespace tilery
