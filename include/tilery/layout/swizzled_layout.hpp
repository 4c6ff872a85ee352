// SwizzledLayout: a layout followed by a swizzle, which can still be sliced and divided.
#pragma once

#include <tilery/core/config.hpp>
#include <tilery/core/int.hpp>
#include <tilery/core/traits.hpp>
#include <tilery/core/tuple.hpp>
#include <tilery/layout/algebra.hpp>
#include <tilery/layout/coordinate.hpp>
#include <tilery/layout/layout.hpp>
#include <tilery/layout/properties.hpp>
#include <tilery/layout/slice.hpp>
#include <tilery/layout/swizzle.hpp>

namespace tilery {

/// c -> swizzle(start + layout(c)). A swizzle is not additive, so a slice keeps its start inside.
template <class Swizzle, class Start, class Inner>
class SwizzledLayout : detail::Slots<detail::Sequence<0, 1>, Start, Inner> {
  using Parts = detail::Slots<detail::Sequence<0, 1>, Start, Inner>;

 public:
  SwizzledLayout() = default;
  TILERY_KERNEL constexpr SwizzledLayout(Start start, const Inner& inner) : Parts(start, inner) {}

  TILERY_KERNEL constexpr Swizzle swizzle() const { return {}; }
  TILERY_KERNEL constexpr Start start() const { return detail::element<0>(parts()); }
  TILERY_KERNEL constexpr Inner layout() const { return detail::element<1>(parts()); }
  TILERY_KERNEL constexpr auto shape() const { return layout().shape(); }

  /// The offset of a coordinate or, if it holds `_`, the swizzled layout of that slice.
  template <class... Coords>
  TILERY_KERNEL constexpr auto operator()(const Coords&... coords) const {
    if constexpr ((detail::has_underscore<Coords> || ...)) {
      const auto first = start() + layout()(detail::origin(coords)...);
      const auto part = layout()(coords...);
      return SwizzledLayout<Swizzle, detail::Plain<decltype(first)>, detail::Plain<decltype(part)>>(
          first, part);
    } else {
      return swizzle()(start() + layout()(coords...));
    }
  }

 private:
  TILERY_KERNEL constexpr const Parts& parts() const { return *this; }
};

namespace detail {

template <class Swizzle, class Start, class Old, class New>
TILERY_KERNEL constexpr SwizzledLayout<Swizzle, Start, New> with_layout(
    const SwizzledLayout<Swizzle, Start, Old>& swizzled, const New& layout) {
  return {swizzled.start(), layout};
}

}  // namespace detail

/// Law: r(c) == swizzle(layout(c)).
template <int Bits, int Base, int Shift, detail::AnyLayout Inner>
TILERY_KERNEL constexpr SwizzledLayout<Swizzle<Bits, Base, Shift>, _0, Inner> composition(
    Swizzle<Bits, Base, Shift> /*swizzle*/, const Inner& layout) {
  return {{}, layout};
}

template <class... Parts>
TILERY_KERNEL constexpr auto size(const SwizzledLayout<Parts...>& a) {
  return size(a.layout());
}

/// More than every offset: the end of the last aligned block within which the swizzle moves them.
template <int Bits, int Base, int Shift, class Start, class Inner>
TILERY_KERNEL constexpr auto cosize(
    const SwizzledLayout<Swizzle<Bits, Base, Shift>, Start, Inner>& a) {
  constexpr Int<(Bits == 0 ? 1 : int64{1} << (Bits + Base + (Shift < 0 ? -Shift : 0)))> block;
  return ceil_div(a.start() + cosize(a.layout()), block) * block;
}

// These only rearrange coordinates, so they pass under the swizzle with their laws unchanged.

template <class... Parts, detail::Tiler B>
TILERY_KERNEL constexpr auto composition(const SwizzledLayout<Parts...>& a, const B& b) {
  return detail::with_layout(a, composition(a.layout(), b));
}

template <class... Parts, detail::Tiler B>
TILERY_KERNEL constexpr auto logical_divide(const SwizzledLayout<Parts...>& a, const B& b) {
  return detail::with_layout(a, logical_divide(a.layout(), b));
}

template <class... Parts, detail::Tiler B>
TILERY_KERNEL constexpr auto zipped_divide(const SwizzledLayout<Parts...>& a, const B& b) {
  return detail::with_layout(a, zipped_divide(a.layout(), b));
}

template <class... Parts, detail::Tiler B>
TILERY_KERNEL constexpr auto tiled_divide(const SwizzledLayout<Parts...>& a, const B& b) {
  return detail::with_layout(a, tiled_divide(a.layout(), b));
}

}  // namespace tilery
