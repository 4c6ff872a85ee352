// c = a times b transposed. `a` and `b` are partitions, of (M, K) and (N, K) tiles; pipelined ones
// make it fast on a GPU. Launch one block for each processor: each takes output tiles in turn.
#pragma once

#include <tilery/tile.hpp>

namespace ty = tilery;

struct Matmul {
  TILERY_KERNEL void operator()(auto block, auto a, auto b, auto c) const {
    // Tiles go down bands of rows, so that those in work together share operands in the L2 cache.
    constexpr int band = 16;
    const auto rows = static_cast<int>(a.count(0));
    const auto cols = static_cast<int>(b.count(0));
    for (int tile = block.id(0); tile < rows * cols; tile += block.count(0)) {
      const int top = tile / (band * cols) * band;
      const int height = rows - top < band ? rows - top : band;
      const int i = top + (tile - top * cols) % height;
      const int j = (tile - top * cols) / height;
      auto total = block.accumulator(ty::shape<a.shape().extent(0), b.shape().extent(0)>);
      for (int k = 0; k < a.count(1); ++k) {
        total = ty::mma(block.load(a, i, k), ty::transpose(block.load(b, j, k)), total);
      }
      block.store(c, total, i, j);
    }
  }
};
