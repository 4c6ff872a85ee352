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

    const auto steps = static_cast<int>(
        ty::ceil_divide(ty::maximum(ty::minimum(diagonal + rows, k.extent(1)), 1), keys));

    const auto queries = block.load(q, head, tile, 0);
    auto total = block.accumulator(out.shape());
    auto row_max = block.full(ty::like(total, ty::shape<rows, 1>), -1e30F);
    auto row_sum = ty::full_like(row_max, 0.0F);
    auto rescale = row_sum;
    const auto soften = [&](const auto& products, int j) {
      auto scores = products * (scale * 1.442695F);  // With log2(e), exp2 serves for exp.
      if (const int reach = diagonal - j * keys; reach < keys - 1) {
        const auto seen = ty::iota(scores, ty::axis<1>) <= ty::iota(scores, ty::axis<0>) + reach;
        scores = ty::select(seen, scores, -ty::infinity);
      }
      // A higher maximum shrinks all that has been summed so far.
      const auto higher = ty::maximum(row_max, ty::max(scores, ty::axis<1>));
      const auto probabilities = ty::approx::exp2(scores - higher);
      rescale = ty::approx::exp2(row_max - higher);
      row_max = higher;
      row_sum = ty::fma(row_sum, rescale, ty::sum(probabilities, ty::axis<1>));
      return probabilities;
    };

    const auto keys_at = [&](int j) { return ty::transpose(block.load(k, head, j, 0)); };
    auto p = ty::cast<Value>(soften(ty::mma(queries, keys_at(0), ty::from_zero), 0));
    for (int j = 1; j < steps; ++j) {
      auto [scores, sums] = ty::ping_pong_mma(queries, keys_at(j), ty::from_zero,  //
                                              p, block.load(v, head, j - 1, 0), total * rescale);
      const auto next = soften(scores.wait(), j);
      total = sums.wait(next);
      p = ty::cast<Value>(next);
    }
    total = ty::mma(p, block.load(v, head, steps - 1, 0), total * rescale);
    // A query that has seen a key has a sum of 1 or more. Any other gets zeros.
    block.store(out, total * (1.0F / ty::maximum(row_sum, 1.0F)), head, tile, 0);
  }
};
