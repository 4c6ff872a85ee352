// y = x transposed. On a GPU the store passes the tile through shared memory by itself.
#pragma once

#include <tilery/tile.hpp>

namespace ty = tilery;

template <int Rows, int Cols>
struct Transpose {
  TILERY_KERNEL void operator()(auto block, auto x, auto y) const {
    const auto i = block.id(1);
    const auto j = block.id(0);
    block.store(y, ty::transpose(block.load(x, ty::shape<Rows, Cols>, i, j)), j, i);
  }
};
