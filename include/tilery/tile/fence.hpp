// The arithmetic fence, which gives a tile one value for all its readers.
//
// A compiler may contract a product and a sum into one FMA, which skips the product's rounding. If
// the product were a tile, the sum would then see another value than the tile's other readers do:
// with y = x * scale, y - max(y) would not be 0 at the maximum. So an operation whose last step may
// be a product puts its result behind a fence.
#pragma once

#include <tilery/math/arithmetic.hpp>
#include <tilery/tile/tile.hpp>

namespace tilery::detail {

/// The exceptions are left without a fence, so that a GPU can fold a sign into the next operation.
template <class F>
inline constexpr bool may_end_in_product =
    !is_one_of<F, fn::Add, fn::Sub, fn::Fma, fn::Neg, fn::Abs, fn::Maximum, fn::Minimum,
               fn::ClampMin, fn::ClampMax>;

/// Whether an element is, or as a Tuple or struct may contain, a float that the compiler computed.
template <class T>
inline constexpr bool may_hold_product = !is_integral<T> && !is_narrow_float<T>;

/// Keeps the readers of `tile` from contracting with the function F that made its elements.
template <class F, class X>
TILERY_KERNEL void arithmetic_fence([[maybe_unused]] X& tile) {
  if constexpr (may_end_in_product<F> && may_hold_product<Element<X>>) {
    fence_values(typename X::Storage_{}, Type<F>{}, tile);
  }
}

}  // namespace tilery::detail
