// Layout: a function from coordinates to offsets, given by a shape and a stride. Every kernel
// parses this header, so the algebra and printing live in others.
#pragma once

#include <tilery/core/config.hpp>
#include <tilery/core/tuple.hpp>
#include <tilery/layout/coordinate.hpp>

namespace tilery {

/// Static extents and strides take no room, so a wholly static layout is an empty class.
template <class Shape, class Stride>
class Layout : detail::Slots<detail::Sequence<0, 1>, Shape, Stride> {
  static_assert(detail::IntTuple<Shape> && detail::IntTuple<Stride>,
                "a shape and a stride must be integers, or tuples of them");
  static_assert(detail::is_congruent<Shape, Stride>,
                "a stride must have its shape's nesting: one integer for each extent");
  using Parts = detail::Slots<detail::Sequence<0, 1>, Shape, Stride>;

 public:
  Layout() = default;
  TILERY_KERNEL constexpr Layout(const Shape& shape, const Stride& stride) : Parts(shape, stride) {}

  TILERY_KERNEL constexpr Shape shape() const { return detail::element<0>(parts()); }
  TILERY_KERNEL constexpr Stride stride() const { return detail::element<1>(parts()); }

  /// The offset of a coordinate: static if all that it depends on is, and otherwise an int64.
  /// A coordinate that holds `_` gives the layout of those modes instead; see `slice`.
  template <class Coord>
  TILERY_KERNEL constexpr auto operator()(const Coord& coord) const {
    if constexpr (detail::has_underscore<Coord>) {
      return slice(coord, *this);
    } else {
      return crd2idx(coord, shape(), stride());
    }
  }

  template <class... Coords>
    requires(sizeof...(Coords) != 1)
  TILERY_KERNEL constexpr auto operator()(const Coords&... coords) const {
    return (*this)(make_coord(coords...));
  }

 private:
  TILERY_KERNEL constexpr const Parts& parts() const { return *this; }
};

template <detail::IntTuple Shape, detail::IntTuple Stride>
TILERY_KERNEL constexpr Layout<Shape, Stride> make_layout(const Shape& shape,
                                                          const Stride& stride) {
  return {shape, stride};
}

namespace detail {

template <class T>
inline constexpr bool is_layout = false;
template <class Shape, class Stride>
inline constexpr bool is_layout<Layout<Shape, Stride>> = true;

template <class T>
concept AnyLayout = is_layout<T>;

}  // namespace detail
}  // namespace tilery
