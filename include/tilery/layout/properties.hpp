// A layout's size, rank and modes; layouts made from a shape alone or from other layouts.
#pragma once

#include <tilery/core/config.hpp>
#include <tilery/core/int.hpp>
#include <tilery/core/traits.hpp>
#include <tilery/core/tuple.hpp>
#include <tilery/layout/coordinate.hpp>
#include <tilery/layout/int_tuple.hpp>
#include <tilery/layout/layout.hpp>
#include <tilery/layout/strides.hpp>

namespace tilery {
namespace detail {

struct ModeReach {
  template <class Extent, class Stride>
  TILERY_KERNEL constexpr auto operator()(Extent extent, Stride stride) const {
    return times(widen(extent) - _1{}, tilery::max(tilery::make_tuple(stride, _0{})));
  }
};

}  // namespace detail

/// The compact layout of a shape, first mode fastest.
template <detail::IntTuple Shape>
TILERY_KERNEL constexpr auto make_layout(const Shape& shape) {
  return make_layout(shape, compact_col_major(shape));
}

/// The layout whose modes are these layouts.
template <class... Shapes, class... Strides>
TILERY_KERNEL constexpr auto make_layout(const Layout<Shapes, Strides>&... modes) {
  return make_layout(tilery::make_tuple(modes.shape()...), tilery::make_tuple(modes.stride()...));
}

/// Mode I, as a layout. A layout of one integer is its own mode 0.
template <int I, class Shape, class Stride>
TILERY_KERNEL constexpr auto get(const Layout<Shape, Stride>& layout) {
  if constexpr (detail::is_tuple<Shape>) {
    return make_layout(get<I>(layout.shape()), get<I>(layout.stride()));
  } else {
    static_assert(I == 0, "get<I>: I must be less than the layout's rank");
    return layout;
  }
}

template <class Shape, class Stride>
TILERY_KERNEL constexpr auto rank(const Layout<Shape, Stride>& layout) {
  return rank(layout.shape());
}

template <class Shape, class Stride>
TILERY_KERNEL constexpr auto depth(const Layout<Shape, Stride>& layout) {
  return depth(layout.shape());
}

template <class Shape, class Stride>
TILERY_KERNEL constexpr auto size(const Layout<Shape, Stride>& layout) {
  return product(layout.shape());
}

/// size<I>(x) is the size of mode I of a shape or a layout.
template <int I, int... Rest, class T>
  requires(detail::is_tuple<T> || detail::is_layout<T>)
TILERY_KERNEL constexpr auto size(const T& t) {
  return size(get<I, Rest...>(t));
}

/// One more than the greatest offset; 0 for a layout with no coordinates.
template <class Shape, class Stride>
TILERY_KERNEL constexpr auto cosize(const Layout<Shape, Stride>& layout) {
  const auto reach = sum(tilery::map(detail::ModeReach{}, detail::leaves(layout.shape()),
                                     detail::leaves(layout.stride())));
  return detail::times(reach + _1{}, tilery::min(tilery::make_tuple(size(layout), _1{})));
}

template <class Shape, class Stride>
TILERY_KERNEL constexpr auto flatten(const Layout<Shape, Stride>& layout) {
  return make_layout(flatten(layout.shape()), flatten(layout.stride()));
}

/// Equal shapes and equal strides, which is more than being the same function.
template <class ShapeA, class StrideA, class ShapeB, class StrideB>
TILERY_KERNEL constexpr auto operator==(const Layout<ShapeA, StrideA>& a,
                                        const Layout<ShapeB, StrideB>& b) {
  return detail::both(detail::matches<false>(a.shape(), b.shape()),
                      detail::matches<false>(a.stride(), b.stride()));
}
template <class ShapeA, class StrideA, class ShapeB, class StrideB>
TILERY_KERNEL constexpr auto operator!=(const Layout<ShapeA, StrideA>& a,
                                        const Layout<ShapeB, StrideB>& b) {
  return detail::negation(a == b);
}

}  // namespace tilery
