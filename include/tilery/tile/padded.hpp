// zero_padded: a tile whose part outside its view counts, as zeros.
#pragma once

#include <tilery/tile/values.hpp>

namespace tilery {

/// As fill(tile, 0). A pipeline has written those zeros already, so its tile stays in its stage,
/// and `mma` need not compare its K with the other operand's.
template <detail::TileLike X>
TILERY_KERNEL auto zero_padded(X tile) {
  if constexpr (requires { tile.ring_; } || requires { tile.hold_; }) {
    tile.valid_ = detail::whole_box(typename X::Shape_{});
    return tile;
  } else {
    return fill(tile, 0);
  }
}

}  // namespace tilery
