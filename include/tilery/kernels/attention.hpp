// The schedule of attention: persistent blocks, each of which takes a tile of queries through its
// keys with a running softmax. Key tiles are counted back from the last key that the queries see,
// so nothing beyond that is read, and only the first and last tiles need a mask.
#pragma once

#include <tilery/kernels/overlap.hpp>
#include <tilery/kernels/pipelined.hpp>
#include <tilery/tile/mma.hpp>
#include <tilery/tile/reduce.hpp>

namespace tilery::detail::kernels {

/// An assignment is numbered by its (batch, head, tile of queries, part of the keys).
struct AttentionOrder {
  int64 count;
  const FastDivisor& heads;
  const FastDivisor& tiles;
  const FastDivisor& parts;
  const FastDivisor& group;  ///< The heads that share their keys.
  int64 queries;             ///< If a head has more rows, they are those of several, in turn.
  int64 paired;              ///< 1 if a block takes two at a time, and otherwise 0.
};

struct Assignment {
  int64 batch;
  int64 head;
  int64 tile;
  int64 part;
};

/// Calls f(assignment) for each of this block's. The tiles of a head go last, first, last but one
/// and so on: under a causal mask every two then take equally long, and few heads are in the L2 at
/// once.
template <class B, class F>
TILERY_KERNEL void for_each_assignment(const B& block, const AttentionOrder& order, const F& f) {
  Turns<ThreadGroupOf<decltype(block.full(Shape<1>{}, 0))>>::open();
  TILERY_NO_UNROLL
  for (int64 number = block.id(0) << order.paired; number < order.count;) {
    auto batch = static_cast<uint32>(number);
    const int64 part = take_digit(batch, order.parts);
    const int64 turn = take_digit(batch, order.tiles);
    const int64 head = take_digit(batch, order.heads);
    f(Assignment{batch, head, turn % 2 == 0 ? order.tiles.value() - 1 - (turn >> 1) : turn >> 1,
                 part});
    if ((++number & order.paired) == 0) number += (block.count(0) - 1) << order.paired;
  }
}

/// Which keys a tile of `Rows` queries sees.
template <bool Causal, int Rows, int Keys>
class Sight {
 public:
  TILERY_KERNEL Sight(const AttentionOrder& order, const Assignment& at, int64 length)
      : diagonal_(at.tile * Rows + length - order.queries),
        period_(static_cast<uint32>(least<int64>(order.queries, Rows))) {
    const int64 end = Causal ? least(greatest<int64>(diagonal_ + Rows, 0), length) : length;
    const auto steps = static_cast<int64>(divide_up<uint64>(end, Keys));
    const int64 before = order.parts.divide(steps * at.part);
    first = end - (steps - before) * Keys;
    tiles = static_cast<int>(order.parts.divide(steps * (at.part + 1)) - before);
  }

  /// Sets the hidden scores of the tile at `key` to -inf. Only the `First` can start before key 0.
  template <bool First, class Scores>
  TILERY_KERNEL void hide([[maybe_unused]] Scores& scores, [[maybe_unused]] int64 key) const {
    if constexpr (!is_same<ThreadGroupOf<Scores>, Idle>) {
      if (!(First && key < 0) && !(Causal && diagonal_ - key < Keys - 1)) return;
      // Counted from the thread's own first column, so that its others are constants.
      const ThreadCoordOf<Scores> coord;
      const int begin = static_cast<int>(greatest<int64>(-key, 0)) - coord.origin[1];
      const int last = static_cast<int>(least<int64>(diagonal_ - key, Keys)) - coord.origin[1];
      TILERY_UNROLL
      for (int v = 0; v < Scores::Storage_::values; ++v) {
        const int column = coord.step(v)[1];
        const auto query = static_cast<int>(coord.point(v)[0] % period_);
        if ((First && column < begin) || (Causal && column > last + query)) {
          scores.values_.set(v, lowest<Element<Scores>>());
        }
      }
    }
  }

  int64 first = 0;  ///< Where this part's first tile starts.
  int tiles = 0;

 private:
  int64 diagonal_;  ///< The last key that the tile's first query sees.
  uint32 period_;
};

/// For each query: the largest score so far, and the sum of 2^(score - peak), which is 0 with no
/// key and otherwise 1 or more.
template <class Column>
struct RunningSoftmax {
  using Sum = Element<Column>;

  Column peak;
  Column weight;

  /// The peak starts finite, so that a row with no key yet has shares of 0 and not NaN.
  TILERY_KERNEL explicit RunningSoftmax(const Column& zeros)
      : peak(full_like(zeros, static_cast<Sum>(is_same<Sum, float> ? -0x1.fffffep127 : -0x1p1023))),
        weight(zeros) {}

  /// Turns scores into shares, and returns the factor by which the earlier shares have shrunk.
  template <class Scores>
  TILERY_KERNEL Column add(Scores& scores) {
    const auto below = [](Sum score, Sum top) {
      return fn::ApproxExp2{}(fn::Unfused<fn::Sub>{}(score, top));
    };
    const auto higher = map(fn::Maximum{}, peak, max(scores, Axis<1>{}));
    const auto shrink = map(below, peak, higher);
    scores = map(below, scores, higher);
    peak = higher;
    weight = map(fn::Fma{}, weight, shrink, sum(scores, Axis<1>{}));
    return shrink;
  }
};

/// Calls finish(total, peak, weight), where `total` is the sum of the values times their shares.
/// `Overlapped` runs each tile's softmax under the last tile's product with its values.
template <bool Causal, bool Overlapped, class B, class Q, class K, class V, class Sum, class Finish>
TILERY_KERNEL void attend(const B& block, const Q& q, const K& k, const V& v,
                          const AttentionOrder& order, const Assignment& at, int64 length,
                          Sum scale, const Finish& finish) {
  constexpr int rows = Q::shape().extent(0);
  constexpr int keys = K::shape().extent(0);
  using T = typename V::value_type;
  const Sight<Causal, rows, keys> sight(order, at, length);
  const int64 key_head = order.group.divide_small(static_cast<uint32>(at.head));
  const Sum factor = scale * static_cast<Sum>(1.442695040888963407);
  const auto fetch = [&](const auto& tiles, int64 key) {
    return zero_padded(block.load_at(tiles, at.batch, key_head, key, 0));
  };

  const auto queries = zero_padded(block.load(q, at.batch, at.head, at.tile, 0));
  auto total = block.template accumulator<Sum>(Shape<rows, V::shape().extent(1)>{});
  auto scores = block.template accumulator<Sum>(Shape<rows, keys>{});
  RunningSoftmax softmax(block.full(like(total, Shape<rows, 1>{}), Sum{0}));
  const auto weigh = [&]<bool First>(Bool<First> /*first*/, int64 key) {
    scores = map([&](Sum score) { return score * factor; }, scores);
    sight.template hide<First>(scores, key);
    return softmax.add(scores);
  };
  const auto score = [&](int64 key) {
    const auto tile = transpose(fetch(k, key));
    start_product<false>(scores, queries, tile);
    finish_products<0>(scores);
  };
  const auto gather = [&](const auto& shares, const auto& shrink, int64 key) {
    total = map(fn::Mul{}, total, shrink);
    total = mma(shares, fetch(v, key), total);
  };

  int64 key = sight.first;
  if constexpr (!Overlapped) {
    TILERY_NO_UNROLL
    for (int i = 0; i < sight.tiles; ++i, key += keys) {
      score(key);
      const auto shrink = weigh(Bool<true>{}, key);
      gather(cast<T>(scores), shrink, key);
    }
  } else if (sight.tiles > 0) {
    using Turn = Turns<ThreadGroupOf<decltype(total)>>;
    score(key);
    auto shrink = weigh(Bool<true>{}, key);
    auto shares = cast<T>(scores);
    TILERY_NO_UNROLL
    for (int i = 1; i < sight.tiles; ++i, key += keys) {
      auto next = transpose(fetch(k, key + keys));
      Turn::take();
      start_product<false>(scores, queries, next);
      total = map(fn::Mul{}, total, shrink);
      const auto values = fetch(v, key);
      start_product<true>(total, shares, values);
      Turn::pass();
      finish_products<1>(scores);
      release(next);
      shrink = weigh(Bool<false>{}, key + keys);
      settle(scores);
      // Or the wait would come first, and hold up this warpgroup's turn.
      if constexpr (Turn::needed()) gpu::end_basic_block();
      finish_products<0>(total);
      shares = cast<T>(scores);
    }
    gather(shares, shrink, key);
  }
  finish(total, softmax.peak, softmax.weight);
}

/// The result of a whole row of keys.
template <class Total, class Weight>
TILERY_KERNEL auto normalized(const Total& total, const Weight& weight) {
  using Sum = Element<Total>;
  const auto inverse = [](Sum w) { return Sum{1} / fn::Maximum{}(w, Sum{1}); };
  return map(fn::Mul{}, total, map(inverse, weight));
}

}  // namespace tilery::detail::kernels
