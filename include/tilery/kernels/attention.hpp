// The schedule of attention: persistent blocks, each of which takes a tile of queries through its
// keys with a running softmax. Key tiles are counted back from the last key that the queries see,
// so nothing beyond that is read, and only the first and last tiles need a mask.
#pragma once

#include <tilery/kernels/async_wgmma.hpp>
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
  PingPong<ThreadGroupOf<decltype(block.full(Shape<1>{}, 0))>>::open();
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
class KeyRange {
 public:
  TILERY_KERNEL KeyRange(const AttentionOrder& order, const Assignment& at, int64 length)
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
  TILERY_KERNEL void mask([[maybe_unused]] Scores& scores, [[maybe_unused]] int64 key) const {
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

/// For each query: the largest score so far, and the sum of 2^(score - row_max), which is 0 with no
/// key and otherwise 1 or more.
template <class Column>
struct RunningSoftmax {
  using Sum = Element<Column>;

  Column row_max;
  Column row_sum;

  /// The row_max starts finite, so that a row with no key yet has probabilities of 0 and not NaN.
  TILERY_KERNEL explicit RunningSoftmax(const Column& zeros)
      : row_max(
            full_like(zeros, static_cast<Sum>(is_same<Sum, float> ? -0x1.fffffep127 : -0x1p1023))),
        row_sum(zeros) {}

  /// PingPong scores into probabilities, and returns the factor by which the earlier probabilities
  /// have shrunk.
  template <class Scores>
  TILERY_KERNEL Column add(Scores& scores) {
    const auto below = [](Sum score, Sum top) {
      return fn::ApproxExp2{}(fn::Unfused<fn::Sub>{}(score, top));
    };
    const auto higher = map(fn::Maximum{}, row_max, max(scores, Axis<1>{}));
    const auto rescale = map(below, row_max, higher);
    scores = map(below, scores, higher);
    row_max = higher;
    row_sum = map(fn::Fma{}, row_sum, rescale, sum(scores, Axis<1>{}));
    return rescale;
  }
};

/// Calls finish(accumulator, row_max, row_sum), where `accumulator` is the sum of the values times
/// their probabilities. `Async` runs each tile's softmax under the last tile's product with its
/// values.
template <bool Causal, bool Async, class B, class Q, class K, class V, class Sum, class Finish>
TILERY_KERNEL void attend(const B& block, const Q& q, const K& k, const V& v,
                          const AttentionOrder& order, const Assignment& at, int64 length,
                          Sum scale, const Finish& finish) {
  constexpr int rows = Q::shape().extent(0);
  constexpr int keys = K::shape().extent(0);
  using T = typename V::value_type;
  const KeyRange<Causal, rows, keys> range(order, at, length);
  const int64 key_head = order.group.divide_small(static_cast<uint32>(at.head));
  const Sum factor = scale * static_cast<Sum>(1.442695040888963407);
  const auto fetch = [&](const auto& tiles, int64 key) {
    return zero_padded(block.load_at(tiles, at.batch, key_head, key, 0));
  };

  const auto queries = zero_padded(block.load(q, at.batch, at.head, at.tile, 0));
  auto accumulator = block.template accumulator<Sum>(Shape<rows, V::shape().extent(1)>{});
  auto scores = block.template accumulator<Sum>(Shape<rows, keys>{});
  RunningSoftmax softmax(block.full(like(accumulator, Shape<rows, 1>{}), Sum{0}));
  const auto to_probabilities = [&]<bool First>(Bool<First> /*first*/, int64 key) {
    scores = map([&](Sum score) { return score * factor; }, scores);
    range.template mask<First>(scores, key);
    return softmax.add(scores);
  };
  const auto score = [&](int64 key) {
    const auto tile = transpose(fetch(k, key));
    start_product<false>(scores, queries, tile);
    finish_products<0>(scores);
  };
  const auto accumulate = [&](const auto& probabilities, const auto& rescale, int64 key) {
    accumulator = map(fn::Mul{}, accumulator, rescale);
    accumulator = mma(probabilities, fetch(v, key), accumulator);
  };

  int64 key = range.first;
  if constexpr (!Async) {
    TILERY_NO_UNROLL
    for (int i = 0; i < range.tiles; ++i, key += keys) {
      score(key);
      const auto rescale = to_probabilities(Bool<true>{}, key);
      accumulate(cast<T>(scores), rescale, key);
    }
  } else if (range.tiles > 0) {
    using Order = PingPong<ThreadGroupOf<decltype(accumulator)>>;
    score(key);
    auto rescale = to_probabilities(Bool<true>{}, key);
    auto probabilities = cast<T>(scores);
    TILERY_NO_UNROLL
    for (int i = 1; i < range.tiles; ++i, key += keys) {
      auto next = transpose(fetch(k, key + keys));
      Order::take();
      start_product<false>(scores, queries, next);
      accumulator = map(fn::Mul{}, accumulator, rescale);
      const auto values = fetch(v, key);
      start_product<true>(accumulator, probabilities, values);
      Order::pass();
      finish_products<1>(scores);
      release(next);
      rescale = to_probabilities(Bool<false>{}, key + keys);
      settle(scores);
      // Or the wait would come first, and hold up this warpgroup's turn.
      if constexpr (Order::needed()) gpu::end_basic_block();
      finish_products<0>(accumulator);
      probabilities = cast<T>(scores);
    }
    accumulate(probabilities, rescale, key);
  }
  finish(accumulator, softmax.row_max, softmax.row_sum);
}

/// The result of a whole row of keys.
template <class Accumulator, class RowSum>
TILERY_KERNEL auto normalized(const Accumulator& accumulator, const RowSum& row_sum) {
  using Sum = Element<Accumulator>;
  const auto inverse = [](Sum w) { return Sum{1} / fn::Maximum{}(w, Sum{1}); };
  return map(fn::Mul{}, accumulator, map(inverse, row_sum));
}

}  // namespace tilery::detail::kernels
