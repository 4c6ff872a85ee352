// Causal attention that never stores its scores. `q`, `k`, `v` and `out` are partitions of (head,
// position, size), in tiles as wide as a head. Launch a block for each tile of queries and head.
#pragma once

#include <tilery/tile.hpp>

namespace ty = tilery;

struct Attention {
  TILERY_KERNEL void operator()(auto block, auto q, auto k, auto v, auto out, float scale) const {
    using Value = typename decltype(v)::value_type;
    constexpr int rows = q.shape().extent(0);
    constexpr int keys = k.shape().extent(0);
    const auto head = block.id(1);
    // The last queries see the most keys, so they start first.
    const auto tile = q.count(1) - 1 - block.id(0);
    // The last key that the tile's first query sees.
    const auto diagonal = static_cast<int>(tile * rows + k.extent(1) - q.extent(1));

    const auto queries = block.load(q, head, tile, 0);
    auto total = block.accumulator(out.shape());
    auto peak = block.full(ty::like(total, ty::shape<rows, 1>), -1e30F);
    auto weight = ty::full_like(peak, 0.0F);
    for (int j = 0; j < k.count(1) && j * keys < diagonal + rows; ++j) {
      const auto zeros = block.accumulator(ty::shape<rows, keys>);
      auto scores = ty::mma(queries, ty::transpose(block.load(k, head, j, 0)), zeros) * scale;
      if (const int reach = diagonal - j * keys; reach < keys - 1) {
        const auto hide = [&](float score, int row, int key) {
          return key > reach + row ? -2e30F : score;
        };
        scores =
            ty::map(hide, scores, ty::iota(scores, ty::axis<0>), ty::iota(scores, ty::axis<1>));
      }
      // A higher peak shrinks all that has been summed so far.
      const auto higher = ty::maximum(peak, ty::max(scores, ty::axis<1>));
      const auto shrink = ty::approx::exp(peak - higher);
      const auto shares = ty::approx::exp(scores - higher);
      peak = higher;
      weight = ty::fma(weight, shrink, ty::sum(shares, ty::axis<1>));
      total = ty::mma(ty::cast<Value>(shares), block.load(v, head, j, 0), total * shrink);
    }
    // A query that has seen a key has a weight of 1 or more. Any other gets zeros.
    block.store(out, total * (1.0F / ty::maximum(weight, 1.0F)), head, tile, 0);
  }
};
