// y = x w^T for weights of 4 bits. `w` is a partition of (outputs, K / 2) bytes, and `x` of
// (tokens, K). A tile of each spans one group of K, which has a scale for each output in `scales`.
#pragma once

#include <tilery/tile.hpp>

namespace ty = tilery;

struct QuantizedMatmul {
  TILERY_KERNEL void operator()(auto block, auto w, auto x, auto scales, auto y) const {
    using Value = typename decltype(x)::value_type;
    constexpr int outputs = w.shape().extent(0);
    for (const auto [i, j] : block.tiles(w.count(0), x.count(0))) {
      auto total = block.accumulator(ty::shape<outputs, x.shape().extent(0)>);
      const auto column = ty::like(total, ty::shape<outputs, 1>);
      for (int group = 0; group < w.count(1); ++group) {
        const auto scale = block.load(scales, column, i, group, ty::outside(0));
        const auto weights = ty::unpack_int4<Value>(block.load(w, i, group), 8);
        const auto part = ty::mma(weights, ty::transpose(block.load(x, j, group)), ty::from_zero);
        total = ty::fma(part, scale, total);
      }
      block.store(y, ty::transpose(total), j, i);
    }
  }
};
