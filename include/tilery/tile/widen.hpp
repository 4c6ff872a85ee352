// widen: scaled 8-bit codes as floats.
#pragma once

#include <tilery/tile/operators.hpp>
#include <tilery/tile/values.hpp>

namespace tilery {
namespace detail {

/// A back end may specialise this for tiles that it can widen more quickly.
template <class T, class X>
struct Widener {
  template <class Scales>
  TILERY_KERNEL static auto run(const X& codes, const Scales& scales) {
    return cast<T>(cast<float>(codes) * scales);
  }
};

}  // namespace detail

/// A tile of int8 or fp8 times `scales`, a tile of T that broadcasts to it, rounded to T.
template <class T, detail::TileLike X, detail::TileLike Scales>
TILERY_KERNEL auto widen(const X& codes, const Scales& scales) {
  static_assert(detail::is_one_of<detail::Element<X>, int8, float8_e4m3fn, float8_e5m2>,
                "widen takes a tile of int8 or fp8");
  static_assert(detail::is_same<detail::Element<Scales>, T>,
                "widen: the scales must have the result's type: use ty::cast");
  return detail::Widener<T, X>::run(codes, scales);
}

}  // namespace tilery
