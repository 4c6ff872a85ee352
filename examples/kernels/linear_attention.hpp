// Causal linear attention, out = tril(q k^T) v, a chunk of positions at a time. All are partitions
// of (head, position, size). Launch a block for each tile across the values, and each head.
#pragma once

#include <tilery/tile.hpp>

namespace ty = tilery;

struct LinearAttention {
  TILERY_KERNEL void operator()(auto block, auto q, auto k, auto v, auto out) const {
    using Value = typename decltype(v)::value_type;
    const auto j = block.id(0);
    const auto head = block.id(1);
    // The sum of k^T v over the earlier chunks.
    auto state = block.accumulator(ty::shape<k.shape().extent(1), v.shape().extent(1)>);
    for (int i = 0; i < q.count(1); ++i) {
      const auto queries = block.load(q, head, i, 0);
      const auto keys = block.load(k, head, i, 0);
      const auto values = block.load(v, head, i, j);
      const auto past = ty::mma(queries, ty::cast<Value>(state), ty::from_zero);
      const auto scores = ty::mma(queries, ty::transpose(keys), ty::from_zero);
      auto update = ty::async_mma(ty::transpose(keys), values, state);
      const auto seen = ty::iota(scores, ty::axis<1>) <= ty::iota(scores, ty::axis<0>);
      const auto within = ty::cast<Value>(ty::select(seen, scores, 0));
      block.store(out, ty::mma(within, values, past), head, i, j);
      state = update.wait();
    }
  }
};
