// The gradients of causal attention's keys and values. `k`, `v`, `q` and `dout` are partitions of
// (head, position, size). For each query, `lse` has the log of the sum of exp(score), and `delta`
// the dot product of its result and that result's gradient. Launch a block for each tile of keys
// and head.
#pragma once

#include <tilery/tile.hpp>

namespace ty = tilery;

struct AttentionBackward {
  TILERY_KERNEL void operator()(auto block, auto k, auto v, auto q, auto dout, auto lse, auto delta,
                                auto dk, auto dv, float scale) const {
    using Value = typename decltype(v)::value_type;
    constexpr int rows = k.shape().extent(0);
    constexpr int columns = q.shape().extent(0);
    const auto j = static_cast<int>(block.id(0));
    const auto head = block.id(1);

    const auto keys = block.load(k, head, j, 0);
    const auto values = block.load(v, head, j, 0);
    auto key_sums = block.accumulator(k.shape());
    auto value_sums = block.accumulator(v.shape());
    const auto row = ty::like(block.accumulator(ty::shape<rows, columns>), ty::shape<1, columns>);
    for (int i = j * rows / columns; i < q.count(1); ++i) {
      const auto queries = block.load(q, head, i, 0);
      const auto gradients = block.load(dout, head, i, 0);
      auto [scores, slopes] = ty::ping_pong_mma(keys, ty::transpose(queries), ty::from_zero,  //
                                                values, ty::transpose(gradients), ty::from_zero);
      const auto logs = block.load(lse, row, head, i, ty::outside(0));
      auto p = ty::approx::exp(ty::fma(scores.wait(), scale, -logs));
      if (const int reach = i * columns - j * rows; reach < rows - 1) {
        p = ty::select(ty::iota(p, ty::axis<0>) <= ty::iota(p, ty::axis<1>) + reach, p, 0);
      }
      const auto ds = p * (slopes.wait(p) - block.load(delta, row, head, i, ty::outside(0)));
      auto [to_values, to_keys] = ty::ping_pong_mma(ty::cast<Value>(p), gradients, value_sums,  //
                                                    ty::cast<Value>(ds), queries, key_sums);
      value_sums = to_values.wait();
      key_sums = to_keys.wait();
    }
    block.store(dk, key_sums * scale, head, j, 0);
    block.store(dv, value_sums, head, j, 0);
  }
};
