// The softmax of each row of up to Cols elements. Each block holds one row.
#pragma once

#include <tilery/tile.hpp>

namespace ty = tilery;

template <int Cols>
struct Softmax {
  TILERY_KERNEL void operator()(auto block, auto x, auto y) const {
    TILERY_ASSERT(x.extent(1) <= Cols);
    auto row = block.load(x, ty::shape<1, Cols>, block.id(0), 0);
    auto e = ty::exp(row - ty::max(row, ty::axis<1>));
    block.store(y, e * (1 / ty::sum(e, ty::axis<1>)), block.id(0), 0);
  }
};
