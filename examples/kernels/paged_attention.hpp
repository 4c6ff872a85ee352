// One step of decoding over a paged cache. `k` and `v` are partitions of (page, head, slot, size),
// `table` is (sequence, pages), and `q` and `out` are (sequence, head, queries that share the head,
// size). Launch a block for each head and sequence.
#pragma once

#include <tilery/tile.hpp>

namespace ty = tilery;

struct PagedAttention {
  TILERY_KERNEL void operator()(auto block, auto k, auto v, auto q, auto table, auto lengths,
                                auto out, float scale) const {
    using Value = typename decltype(v)::value_type;
    constexpr int rows = q.shape().extent(0);
    const auto head = block.id(0);
    const auto sequence = block.id(1);
    const auto length = block.read(lengths, sequence);
    const auto keys = ty::paged(k, table, length);
    const auto values = ty::paged(v, table, length);

    const auto queries = block.load(q, sequence, head, 0, 0);
    auto total = block.accumulator(q.shape());
    auto row_max = block.full(ty::like(total, ty::shape<rows, 1>), -1e30F);
    auto row_sum = ty::full_like(row_max, 0.0F);
    for (int j = 0; j < keys.count(2); ++j) {
      const auto products = ty::mma(queries, ty::transpose(block.load(keys, sequence, head, j, 0)));
      const auto scores = ty::fill(products * scale, -ty::infinity);
      const auto higher = ty::maximum(row_max, ty::max(scores, ty::axis<1>));
      const auto rescale = ty::approx::exp(row_max - higher);
      const auto p = ty::approx::exp(scores - higher);
      row_max = higher;
      row_sum = ty::fma(row_sum, rescale, ty::sum(p, ty::axis<1>));
      total =
          ty::mma(ty::cast<Value>(p), block.load(values, sequence, head, j, 0), total * rescale);
    }
    block.store(out, total / ty::maximum(row_sum, 1.0F), sequence, head, 0, 0);
  }
};
