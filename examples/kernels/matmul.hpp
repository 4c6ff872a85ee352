// c = a times b transposed. `a` and `b` are partitions, of (M, K) and (N, K) tiles; pipelined ones
// make it fast on a GPU. Launch one block for each processor: each takes output tiles in turn.
#pragma once

#include <tilery/tile.hpp>

namespace ty = tilery;

struct Matmul {
  TILERY_KERNEL void operator()(auto block, auto a, auto b, auto c) const {
    for (const auto [i, j] : block.tiles(a.count(0), b.count(0))) {
      auto total = block.accumulator(ty::shape<a.shape().extent(0), b.shape().extent(0)>);
      for (int k = 0; k < a.count(1); ++k) {
        total = ty::mma(block.load(a, i, k), ty::transpose(block.load(b, j, k)), total);
      }
      block.store(c, total, i, j);
    }
  }
};
