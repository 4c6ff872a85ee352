// z = x + y. Each block adds one tile, and the last tile may be ragged.
#pragma once

#include <tilery/tile.hpp>

namespace ty = tilery;

template <int Size>
struct VectorAdd {
  TILERY_KERNEL void operator()(auto block, auto x, auto y, auto z) const {
    const auto i = block.id(0);
    block.store(z, block.load(x, ty::shape<Size>, i) + block.load(y, ty::shape<Size>, i), i);
  }
};
