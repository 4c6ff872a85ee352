// The library's attention: persistent blocks, each of which takes a tile of queries through its
// keys with a running softmax. docs/attention.md describes the parts.
#pragma once

#include <tilery/kernels/attention_mask.hpp>
#include <tilery/kernels/attention_scores.hpp>

namespace tilery::kernels {

/// For each query: the largest logit so far, and the sum of exp(logit - row_max), which is 0 with
/// no key and otherwise 1 or more.
template <class Score, class Column>
struct RunningSoftmax {
  Column row_max;
  Column row_sum;
  Column rescale;  ///< By how much the last tile has shrunk the earlier probabilities.

  /// Turns logits into probabilities, which are not yet divided by their sum.
  TILERY_KERNEL auto add(const auto& logits) {
    const auto higher = ty::maximum(row_max, ty::max(logits, ty::Axis<1>{}));
    const auto probabilities = Score::exp(logits - higher);
    rescale = Score::exp(row_max - higher);
    row_max = higher;
    row_sum = ty::fma(row_sum, rescale, ty::sum(probabilities, ty::Axis<1>{}));
    return probabilities;
  }

  /// The logarithms of the sum's two factors, in natural units.
  TILERY_KERNEL auto log_max() const { return row_max * (1 / Score::unit()); }
  TILERY_KERNEL auto log_sum() const { return ty::log(row_sum); }
};

/// The usual ending. It takes the output, and may take views of (batch, heads, queries, 1) for the
/// log-sum-exp and for what rounding takes from that.
struct Normalize {
  TILERY_KERNEL void operator()(const auto& block, const Assignment& at, const auto& total,
                                auto growth, const auto& softmax, const auto& out,
                                const auto&... statistics) const {
    block.store(out, total * (growth / ty::maximum(softmax.row_sum, 1)), at.batch, at.head, at.tile,
                0);
    if constexpr (sizeof...(statistics) > 0) describe(block, at, softmax, statistics...);
  }

  TILERY_KERNEL static void describe(const auto& block, const Assignment& at, const auto& softmax,
                                     const auto& lse, const auto&... residual) {
    const auto whole = softmax.log_max() + softmax.log_sum();
    block.store(lse, whole, at.batch, at.head, at.tile, 0);
    (block.store(residual,
                 ty::select(softmax.row_sum > 0, softmax.log_max() - whole + softmax.log_sum(), 0),
                 at.batch, at.head, at.tile, 0),
     ...);
  }
};

/// The ending when several blocks share a tile's keys. Each target has the part as its first axis.
struct LeavePartial {
  TILERY_KERNEL void operator()(const auto& block, const Assignment& at, const auto& total,
                                auto growth, const auto& softmax, const auto& totals,
                                const auto& row_maxima, const auto& row_sums) const {
    block.store(totals, total * growth, at.part, at.batch, at.head, at.tile, 0);
    block.store(row_maxima, softmax.row_max, at.part, at.batch, at.head, at.tile, 0);
    block.store(row_sums, softmax.row_sum, at.part, at.batch, at.head, at.tile, 0);
  }
};

/// Launch it with partitions of the queries, keys and values, each of (batch, heads, length, size),
/// and then whatever `Finish` takes. `sinks` is a view of (batch, heads, queries, 1). With a
/// `table`, the keys and values are caches, as `ty::paged` takes them. `Async` runs each tile's
/// softmax under the last tile's product with its values, which pays only with wgmma.
template <bool Async, class Masks, class Score, class Finish = Normalize, class Drop = Absent,
          class Sinks = Absent, class Table = Absent>
struct Attention {
  AttentionOrder order;
  Masks mask;
  Score scores;
  Finish finish = {};
  Drop dropout = {};
  Sinks sinks = {};
  Table table = {};

  TILERY_KERNEL void operator()(auto block, const auto& q, const auto& k, const auto& v,
                                const auto&... rest) const {
    order(block, [&](const Assignment& at) {
      if constexpr (is_given<Table>) {
        const int length = mask.limits.length(block, at);
        attend(block, at, q, ty::paged(k, table, length), ty::paged(v, table, length), rest...);
      } else {
        attend(block, at, q, k, v, rest...);
      }
    });
  }

  template <class Q, class K, class V>
  TILERY_KERNEL void attend(const auto& block, const Assignment& at, const Q& q, const K& k,
                            const V& v, const auto&... rest) const {
    using Sum = typename Score::Sum;
    using Value = typename V::value_type;
    constexpr int rows = Q::shape().extent(0);
    const auto walk = mask.template walk<false, rows, K::shape().extent(0)>(block, at, order.parts);
    const uint32 key_head = order.group.divide_small(at.head);
    const auto fetch = [&](const auto& tiles, Stop stop) {
      return ty::zero_padded(block.load_at(tiles, at.batch, key_head, stop.start, 0));
    };

    auto total = block.template accumulator<Sum>(ty::Shape<rows, V::shape().extent(1)>{});
    auto softmax = start(block, at, total);
    const auto weigh = [&]<bool First>(const auto& products, Stop stop) {
      auto logits = scores.logits(block, scores.squash(products), at, stop);
      walk.template hide<First>(block, logits, stop, static_cast<Sum>(-ty::infinity));
      if constexpr (is_given<Drop>) {
        return ty::select(dropout.template kept<false>(logits, at, stop), softmax.add(logits), 0);
      } else {
        return softmax.add(logits);
      }
    };
    const auto weigh_alone = [&](const auto& queries, Stop stop) {
      const auto products = ty::mma(queries, ty::transpose(fetch(k, stop)), ty::from_zero);
      return ty::cast<Value>(weigh.template operator()<true>(products, stop));
    };

    if (Stop stop = walk.first(block); walk.has(stop)) {
      const auto queries = ty::zero_padded(block.load(q, at.batch, at.head, at.tile, 0));
      if constexpr (Async) {
        auto p = weigh_alone(queries, stop);
        TILERY_NO_UNROLL
        for (Stop next = walk.after(block, stop); walk.has(next); next = walk.after(block, stop)) {
          auto [products, sums] =
              ty::ping_pong_mma(queries, ty::transpose(fetch(k, next)), ty::from_zero, p,
                                fetch(v, stop), total * softmax.rescale);
          const auto weights = weigh.template operator()<false>(products.wait(), next);
          total = sums.wait(weights);
          p = ty::cast<Value>(weights);
          stop = next;
        }
        total = ty::mma(p, fetch(v, stop), total * softmax.rescale);
      } else {
        TILERY_NO_UNROLL
        for (; walk.has(stop); stop = walk.after(block, stop)) {
          const auto p = weigh_alone(queries, stop);
          total = ty::mma(p, fetch(v, stop), total * softmax.rescale);
        }
      }
    }
    finish(block, at, total, growth_of<Sum>(dropout), softmax, rest...);
  }

  /// The maximum starts finite, so that a row with no key yet has probabilities of 0 and not NaN. A
  /// sink is a key that came before all others, and has no value.
  template <class Total>
  TILERY_KERNEL auto start(const auto& block, [[maybe_unused]] const Assignment& at,
                           const Total& total) const {
    using Sum = typename Score::Sum;
    constexpr auto least =
        static_cast<Sum>(sizeof(Sum) == 4 ? -3.4028234663852886e38 : -1.7976931348623157e308);
    auto zeros = block.full(ty::like(total, ty::Shape<Total::extent(0), 1>{}), Sum{0});
    RunningSoftmax<Score, decltype(zeros)> softmax{ty::full_like(zeros, least), zeros, zeros};
    if constexpr (is_given<Sinks>) {
      const auto logits = ty::cast<Sum>(load_for_rows(block, sinks, total, at)) * Score::unit();
      if (at.part == 0) softmax.add(logits);
    }
    return softmax;
  }
};

template <bool Async, class... Parts>
TILERY_KERNEL Attention<Async, Parts...> attention_of(const AttentionOrder& order,
                                                      const Parts&... parts) {
  return {order, parts...};
}

}  // namespace tilery::kernels
