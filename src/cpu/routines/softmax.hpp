// The steps of an online softmax, with either keys or queries in a vector's lanes.
#pragma once

#include <algorithm>
#include <limits>

#include <tilery/math/arithmetic.hpp>
#include <tilery/math/exponential.hpp>
#include <tilery/tile/cpu/simd.hpp>

#include "cpu/matrix_routines.hpp"

namespace tilery::detail::evaluator {

/// 2^x for x <= 0 or NaN.
struct Weight : Batched<float, double> {
  template <class V>
  V operator()(V x) const {
    if constexpr (is_same<ElementOf<V>, double>) {
      return fn::Exp2{}(x);
    } else {
      return Lanes<V>::select(x == x, fn::exp2_of_negative(x), x);
    }
  }
};

/// Skips a NaN in `score`, which reaches the result through its own weight.
struct Greater : Batched<float, double> {
  template <class V>
  V operator()(V greatest, V score) const {
    return Lanes<V>::greater_else(score, greatest);
  }
};

template <class T>
struct KeysInLanes {
  using Batch = simd::Batch<T>;

  TILERY_DETAIL_FLATTEN static void weigh(const Softmax<T>& softmax, const Scores<T>& tile) {
    for (int64 query = 0; query < softmax.queries; ++query) {
      T* scores = tile.scores.at(query, 0);
      const int64 seen =
          tile.visible == nullptr ? tile.keys : static_cast<int64>(tile.visible[query]);
      std::fill(scores + seen, scores + tile.keys, T{});
      const auto keep = [scores](int64 i, int k, Batch value, auto... count) {
        simd::store(scores + i + k * simd::lanes<T>, value, count...);
      };
      const T before = softmax.greatest[query];
      const T after = simd::fold_batches(
          Greater{}, before, 0, seen, [&](Batch x) { return x * Batch(tile.scale); }, keep, scores);
      const T added = simd::fold_batches(
          fn::Add{}, T{}, 0, seen, [&](Batch x) { return Weight{}(x - Batch(after)); }, keep,
          scores);
      const T decay = Weight{}(before - after);
      softmax.greatest[query] = after;
      softmax.total[query] = softmax.total[query] * decay + added;
      T* sums = softmax.sums.at(query, 0);
      simd::map(fn::Mul{}, softmax.size, sums, sums, simd::Splat<T>{decay});
    }
  }

  static void normalise(const Softmax<T>& softmax) {
    for (int64 query = 0; query < softmax.queries; ++query) {
      T* sums = softmax.sums.at(query, 0);
      if (softmax.total[query] != 0)
        simd::map(fn::Div{}, softmax.size, sums, sums, simd::Splat<T>{softmax.total[query]});
    }
  }
};

template <class T>
struct QueriesInLanes {
  using Batch = simd::Batch<T>;
  using L = Lanes<Batch>;

  /// Replaces each key's scores x by term(x, key), and folds those in four chains that overlap.
  template <class F, class Term>
  static Batch fold_keys(F f, Batch identity, Strided<T> scores, int64 keys, Term term) {
    Batch folded[] = {identity, identity, identity, identity};
    int64 key = 0;
    for (; key + 4 <= keys; key += 4) {
      const auto at = [&](int k) { return term(simd::load(scores.at(0, key + k)), key + k); };
      const Batch group[] = {at(0), at(1), at(2), at(3)};
      TILERY_DETAIL_UNROLL
      for (int k = 0; k < 4; ++k) {
        simd::store(scores.at(0, key + k), group[k]);
        folded[k] = f(folded[k], group[k]);
      }
    }
    for (; key < keys; ++key) {
      const Batch value = term(simd::load(scores.at(0, key)), key);
      simd::store(scores.at(0, key), value);
      folded[0] = f(folded[0], value);
    }
    return f(f(folded[0], folded[1]), f(folded[2], folded[3]));
  }

  TILERY_DETAIL_FLATTEN static void weigh(const Softmax<T>& softmax, const Scores<T>& tile) {
    const Batch scale(tile.scale);
    for (int64 query = 0; query < softmax.queries; query += simd::lanes<T>) {
      const Strided<T> scores = tile.scores.from(query, 0);
      const Batch before = simd::load(softmax.greatest + query);
      Batch after;
      if (tile.visible == nullptr) {
        after = fold_keys(Greater{}, before, scores, tile.keys,
                          [&](Batch x, int64 /*key*/) { return x * scale; });
      } else {
        const Batch visible = simd::load(tile.visible + query);
        after = fold_keys(Greater{}, before, scores, tile.keys, [&](Batch x, int64 key) {
          return L::select(Batch(static_cast<T>(key)) < visible, x * scale,
                           Batch(-std::numeric_limits<T>::infinity()));
        });
      }
      const Batch added = fold_keys(fn::Add{}, Batch(T{}), scores, tile.keys,
                                    [&](Batch x, int64 /*key*/) { return Weight{}(x - after); });
      const Batch decay = Weight{}(before - after);
      simd::store(softmax.greatest + query, after);
      simd::store(softmax.total + query, simd::load(softmax.total + query) * decay + added);
      const Strided<T> sums = softmax.sums.from(query, 0);
      for (int64 j = 0, size = softmax.size; j < size; ++j)
        simd::store(sums.at(0, j), simd::load(sums.at(0, j)) * decay);
    }
  }

  static void normalise(const Softmax<T>& softmax) {
    for (int64 query = 0; query < softmax.queries; query += simd::lanes<T>) {
      const Batch total = simd::load(softmax.total + query);
      const Batch divisor = L::select(total == Batch(T{}), Batch(T{1}), total);
      const Strided<T> sums = softmax.sums.from(query, 0);
      for (int64 j = 0, size = softmax.size; j < size; ++j)
        simd::store(sums.at(0, j), L::divide(simd::load(sums.at(0, j)), divisor));
    }
  }
};

}  // namespace tilery::detail::evaluator
