// The schedule of attention: persistent blocks, each of which takes a tile of queries through its
// keys with a running softmax. Key tiles are counted back from the last key that the queries see,
// so nothing beyond that is read, and only the first and last tiles need a mask.
#pragma once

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
  TILERY_NO_UNROLL
  for (int64 number = block.id(0) << order.paired; number < order.count;) {
    int64 batch = number;
    const int64 part = take_digit(batch, order.parts);
    const int64 turn = take_digit(batch, order.tiles);
    const int64 head = take_digit(batch, order.heads);
    f(Assignment{batch, head, turn % 2 == 0 ? order.tiles.value() - 1 - (turn >> 1) : turn >> 1,
                 part});
    if ((++number & order.paired) == 0) number += (block.count(0) - 1) << order.paired;
  }
}

/// Below every score but finite, so that a row with no key yet has weights of 0 and not NaN.
template <class T>
TILERY_KERNEL constexpr T least_score() {
  return static_cast<T>(is_same<T, float> ? -0x1.fffffep127 : -0x1.fffffffffffffp1023);
}

/// Calls finish(total, peak, weight): the sum of the values times 2^(score - peak), the largest
/// score, and the sum of those factors, which is 0 for a query with no key and otherwise 1 or more.
template <bool Causal, class B, class Q, class K, class V, class Sum, class Finish>
TILERY_KERNEL void attend(const B& block, const Q& q, const K& k, const V& v,
                          const AttentionOrder& order, const Assignment& at, int64 length,
                          Sum scale, const Finish& finish) {
  constexpr int rows = Q::shape().extent(0);
  constexpr int keys = K::shape().extent(0);
  const int64 key_head = order.group.divide(at.head);
  // The last key that the tile's first query sees.
  const int64 diagonal = at.tile * rows + length - order.queries;
  const int64 end = Causal ? least(greatest<int64>(diagonal + rows, 0), length) : length;
  const auto steps = static_cast<int64>(divide_up<uint64>(end, keys));
  const auto start_of = [&](int64 part) {
    return end - (steps - order.parts.divide(steps * part)) * keys;
  };
  const Sum factor = scale * static_cast<Sum>(1.442695040888963407);

  const auto queries = block.load(q, at.batch, at.head, at.tile, 0);
  auto total = block.template accumulator<Sum>(Shape<rows, V::shape().extent(1)>{});
  auto peak = block.full(like(total, Shape<rows, 1>{}), least_score<Sum>());
  auto weight = full_like(peak, Sum{0});
  const int64 stop = start_of(at.part + 1);
  TILERY_NO_UNROLL
  for (int64 key = start_of(at.part); key < stop; key += keys) {
    auto scores = mma(queries, transpose(block.load_at(k, at.batch, key_head, key, 0)),
                      block.template accumulator<Sum>(Shape<rows, keys>{}));
    scores = map([&](Sum score) { return score * factor; }, scores);
    if (key < 0 || (Causal && diagonal - key < keys - 1)) {
      const auto first = static_cast<int>(greatest<int64>(-key, 0));
      const auto last = static_cast<int>(least<int64>(diagonal - key, keys));
      const auto period = static_cast<uint32>(least<int64>(order.queries, rows));
      const auto masked = [&](Sum score, uint32 row, int column) {
        const bool hidden = Causal && column > last + static_cast<int>(row % period);
        return column < first || hidden ? lowest<Sum>() : score;
      };
      scores = map(masked, scores, iota(scores, Axis<0>{}), iota(scores, Axis<1>{}));
    }
    const auto higher = map(fn::Maximum{}, peak, max(scores, Axis<1>{}));
    const auto below = [](Sum score, Sum top) { return fn::ApproxExp2{}(score - top); };
    const auto shrink = map(below, peak, higher);
    const auto shares = map(below, scores, higher);
    peak = higher;
    weight = map(fn::Fma{}, weight, shrink, sum(shares, Axis<1>{}));
    const auto narrow = cast<typename V::value_type>(shares);
    total = map(fn::Mul{}, total, shrink);
    total = mma(narrow, block.load_at(v, at.batch, key_head, key, 0), total);
  }
  finish(total, peak, weight);
}

/// The result of a whole row of keys.
template <class Total, class Weight>
TILERY_KERNEL auto normalized(const Total& total, const Weight& weight) {
  using Sum = Element<Total>;
  const auto inverse = [](Sum w) { return Sum{1} / fn::Maximum{}(w, Sum{1}); };
  return map(fn::Mul{}, total, map(inverse, weight));
}

}  // namespace tilery::detail::kernels
