// The gradients of attention. One kernel holds a tile of queries and another a tile of keys, and
// both compute the probabilities again. That is seven products where five would do, but each
// element has one owner: the bits never vary, and no block waits for another.
#pragma once

#include <tilery/kernels/attention_mask.hpp>
#include <tilery/kernels/attention_scores.hpp>

namespace tilery::kernels {

// Both kernels need three numbers for each query. `lse` is in the logits' units, and +infinity for
// a query that sees nothing. `delta` is the dot product of the result and its gradient. `residual`
// is Absent unless the scores are `natural`.

/// Launch it with partitions of the queries, the result's gradient, the keys and the values, then
/// views of the three numbers as (batch, heads, queries, 1), and last the queries' gradient.
template <class Masks, class Score, class Drop = Absent>
struct QueriesGradient {
  AttentionOrder order;
  Masks mask;
  Score scores;
  Drop dropout = {};

  template <class Q, class K>
  TILERY_KERNEL void operator()(auto block, const Q& q, const auto& dout, const K& k, const auto& v,
                                const auto& lses, const auto& deltas, const auto& residuals,
                                const auto& dq) const {
    using Sum = typename Score::Sum;
    using Value = typename K::value_type;
    constexpr int rows = Q::shape().extent(0);
    constexpr int columns = K::shape().extent(0);
    order(block, [&](const Assignment& at) {
      const auto walk = mask.template walk<false, rows, columns>(block, at, order.parts);
      const uint32 key_head = order.group.divide_small(at.head);
      auto total = block.template accumulator<Sum>(Q::shape());
      if (Stop stop = walk.first(block); walk.has(stop)) {
        const auto form = block.template accumulator<Sum>(ty::Shape<rows, columns>{});
        const auto of_rows = [&](const auto& view) { return load_for_rows(block, view, form, at); };
        const auto lse = of_rows(lses);
        const auto delta = of_rows(deltas);
        const auto residual = [&] {
          if constexpr (Score::is_natural) return of_rows(residuals);
        };
        const auto queries = ty::zero_padded(block.load(q, at.batch, at.head, at.tile, 0));
        const auto cotangents = ty::zero_padded(block.load(dout, at.batch, at.head, at.tile, 0));
        TILERY_NO_UNROLL
        for (; walk.has(stop); stop = walk.after(block, stop)) {
          const auto fetch = [&](const auto& tiles) {
            return ty::zero_padded(block.load_at(tiles, at.batch, key_head, stop.start, 0));
          };
          const auto keys = fetch(k);
          auto [products, pulls] =
              ty::ping_pong_mma(queries, ty::transpose(keys), ty::from_zero, cotangents,
                                ty::transpose(fetch(v)), ty::from_zero);
          const auto squashed = scores.squash(products.wait());
          const auto weights =
              scores.slope(block, squashed, at, stop,
                           scores.probabilities(block, squashed, at, stop, lse, residual));
          auto dp = pulls.wait(weights);
          if constexpr (is_given<Drop>) {
            dp = ty::select(dropout.template kept<false>(dp, at, stop), dp * dropout.growth(), 0);
          }
          auto ds = weights * (dp - delta);
          walk.template hide<true>(block, ds, stop, Sum{0});
          total = ty::mma(ty::cast<Value>(ds), keys, total);
        }
      }
      block.store(dq, total * scores.scale, at.batch, at.head, at.tile, 0);
    });
  }
};
template <class Masks, class Score, class Drop>
QueriesGradient(AttentionOrder, Masks, Score, Drop) -> QueriesGradient<Masks, Score, Drop>;

/// Launch it with partitions of the keys, the values, the queries, the result's gradient and the
/// three numbers as (batch, heads, 1, queries). Last come the gradients of the keys and the values,
/// either of which may be Absent. The mask must be aligned. Its rows are keys, so the stored mask
/// and the bias are transposed, and the probabilities come out where the tensor cores take a left
/// operand.
template <class Masks, class Score, class Drop = Absent>
struct KeysGradient {
  AttentionOrder order;
  Masks mask;
  Score scores;
  Drop dropout = {};

  template <class K, class V, class Q>
  TILERY_KERNEL void operator()(auto block, const K& k, const V& v, const Q& q, const auto& dout,
                                const auto& lses, const auto& deltas, const auto& residuals,
                                const auto& dk, const auto& dv) const {
    using Sum = typename Score::Sum;
    constexpr int rows = K::shape().extent(0);
    order(block, [&](const Assignment& own) {
      auto key_sums = block.template accumulator<Sum>(K::shape());
      auto value_sums = block.template accumulator<Sum>(V::shape());
      const auto group = static_cast<uint32>(order.group.value());
      const auto walk_of = [&](const Assignment& at) {
        return mask.template walk<true, rows, Q::shape().extent(0)>(block, at, order.parts);
      };
      Assignment at{own.batch, own.head * group, own.tile, 0};
      const auto first = walk_of(at);
      {
        const auto keys = ty::zero_padded(block.load(k, own.batch, own.head, own.tile, 0));
        const auto values = ty::zero_padded(block.load(v, own.batch, own.head, own.tile, 0));
        TILERY_NO_UNROLL
        for (; at.head < (own.head + 1) * group; ++at.head) {
          const auto walk = walk_of(at);
          TILERY_NO_UNROLL
          for (Stop stop = walk.first(block); walk.has(stop); stop = walk.after(block, stop))
            add(block, at, walk, stop, keys, values, q, dout, lses, deltas, residuals, key_sums,
                value_sums);
        }
      }
      const auto store = [&]<class Target>(const Target& target, const auto& sums, Sum factor) {
        if constexpr (is_given<Target>) {
          block.store(target, ty::select(first.exists(block, sums), sums * factor, 0), own.batch,
                      own.head, own.tile, 0);
        }
      };
      store(dv, value_sums, growth_of<Sum>(dropout));
      store(dk, key_sums, scores.scale);
    });
  }

  template <class Keys, class Q>
  TILERY_KERNEL void add(const auto& block, const Assignment& at, const auto& walk, Stop stop,
                         const Keys& keys, const auto& values, const Q& q, const auto& dout,
                         const auto& lses, const auto& deltas, const auto& residuals,
                         auto& key_sums, auto& value_sums) const {
    using Sum = typename Score::Sum;
    using Value = typename Q::value_type;
    constexpr int columns = Q::shape().extent(0);
    const auto form =
        ty::like(block.template accumulator<Sum>(ty::Shape<Keys::extent(0), columns>{}),
                 ty::Shape<1, columns>{});
    const uint32 step = static_cast<uint32>(stop.start) / columns;
    const auto of_columns = [&](const auto& tiles) {
      return block.load(tiles, form, at.batch, at.head, 0, step, ty::outside(0));
    };
    const auto residual = [&] {
      if constexpr (Score::is_natural) return of_columns(residuals);
    };
    const auto queries = ty::zero_padded(block.load(q, at.batch, at.head, step, 0));
    const auto cotangents = ty::zero_padded(block.load(dout, at.batch, at.head, step, 0));
    auto [products, pulls] = ty::ping_pong_mma(keys, ty::transpose(queries), ty::from_zero, values,
                                               ty::transpose(cotangents), ty::from_zero);
    const auto lse = of_columns(lses);
    const auto squashed = scores.squash(products.wait());
    auto p = scores.probabilities(block, squashed, at, stop, lse, residual);
    walk.template hide<true>(block, p, stop, Sum{0});
    const auto delta = of_columns(deltas);
    auto dp = pulls.wait(p);
    const auto weights = scores.slope(block, squashed, at, stop, p);
    if constexpr (is_given<Drop>) {
      const auto kept = dropout.template kept<true>(p, at, stop);
      dp = ty::select(kept, dp * dropout.growth(), 0);
      p = ty::select(kept, p, 0);
    }
    auto [to_values, to_keys] =
        ty::ping_pong_mma(ty::cast<Value>(p), cotangents, value_sums,
                          ty::cast<Value>(weights * (dp - delta)), queries, key_sums);
    value_sums = to_values.wait();
    key_sums = to_keys.wait();
  }
};
template <class Masks, class Score, class Drop>
KeysGradient(AttentionOrder, Masks, Score, Drop) -> KeysGradient<Masks, Score, Drop>;

}  // namespace tilery::kernels
