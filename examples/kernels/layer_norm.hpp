// Layer normalisation of each row of up to Cols elements. Each block holds one row.
#pragma once

#include <tilery/tile.hpp>

namespace ty = tilery;

template <int Cols>
struct LayerNorm {
  TILERY_KERNEL void operator()(auto block, auto x, auto weight, auto bias, auto y,
                                float eps) const {
    TILERY_ASSERT(x.extent(1) <= Cols);
    auto row = block.load(x, ty::shape<1, Cols>, block.id(0), 0);
    auto centred = row - ty::sum(row, ty::axis<1>) / x.extent(1);
    auto variance = ty::sum(centred * centred, ty::axis<1>) / x.extent(1);
    auto w = block.load(weight, ty::shape<Cols>, 0);
    auto b = block.load(bias, ty::shape<Cols>, 0);
    block.store(y, ty::fma(centred * ty::rsqrt(variance + eps), w, b), block.id(0), 0);
  }
};
