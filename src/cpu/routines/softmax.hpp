// The steps of an online softmax, with either keys or queries in a vector's lanes, and of its
// gradient.
#pragma once

#include <numbers>

#include <tilery/math/arithmetic.hpp>
#include <tilery/math/exponential.hpp>
#include <tilery/tile/cpu/simd.hpp>

#include "cpu/matrix_routines.hpp"

namespace tilery::detail::evaluator {

/// 2^x for x <= 0 or NaN.
struct Power : Batched<float, double> {
  template <class V>
  V operator()(V x) const {
    if constexpr (is_same<ElementOf<V>, double>) {
      return fn::Exp2{}(x);
    } else {
      return Lanes<V>::select(x == x, fn::exp2_of_negative(x), x);
    }
  }
};

/// Likewise e^x. Only a difference is multiplied by log2(e), since a masked score could overflow.
struct Weight : Batched<float, double> {
  template <class V>
  V operator()(V x) const {
    return Power{}(x * V(std::numbers::log2e_v<ElementOf<V>>));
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
      const auto keep = [scores](int64 i, int k, Batch value, auto... count) {
        simd::store(scores + i + k * simd::lanes<T>, value, count...);
      };
      const T before = softmax.greatest[query];
      const T after = simd::fold_batches(
          Greater{}, before, 0, tile.keys, [&](Batch x) { return x * Batch(tile.scale); }, keep,
          scores);
      const T added = simd::fold_batches(
          fn::Add{}, T{}, 0, tile.keys, [&](Batch x) { return Weight{}(x - Batch(after)); }, keep,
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

  /// Replaces each key's scores x by term(x), and folds those in four chains that overlap.
  template <class F, class Term>
  static Batch fold_keys(F f, Batch identity, Strided<T> scores, int64 keys, Term term) {
    Batch folded[] = {identity, identity, identity, identity};
    int64 key = 0;
    for (; key + 4 <= keys; key += 4) {
      const auto at = [&](int k) { return term(simd::load(scores.at(0, key + k))); };
      const Batch group[] = {at(0), at(1), at(2), at(3)};
      TILERY_DETAIL_UNROLL
      for (int k = 0; k < 4; ++k) {
        simd::store(scores.at(0, key + k), group[k]);
        folded[k] = f(folded[k], group[k]);
      }
    }
    for (; key < keys; ++key) {
      const Batch value = term(simd::load(scores.at(0, key)));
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
      const Batch after =
          fold_keys(Greater{}, before, scores, tile.keys, [&](Batch x) { return x * scale; });
      const Batch added = fold_keys(fn::Add{}, Batch(T{}), scores, tile.keys,
                                    [&](Batch x) { return Weight{}(x - after); });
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

template <class T>
TILERY_DETAIL_FLATTEN void squash(const Squashing<T>& work) {
  using Batch = simd::Batch<T>;
  if (work.cap == 0)
    return simd::map(fn::Mul{}, work.count, work.scores, work.scores, simd::Splat<T>{work.scale});
  simd::map(fn::Mul{}, work.count, work.scores, work.scores, simd::Splat<T>{work.scale / work.cap});
  simd::map(fn::Tanh{}, work.count, work.scores, work.scores);
  for (int64 i = 0; work.slopes != nullptr && i < work.count; i += simd::lanes<T>) {
    const Batch x = simd::load(work.scores + i);
    simd::store(work.slopes + i, Batch(T{1}) - x * x);
  }
  simd::map(fn::Mul{}, work.count, work.scores, work.scores, simd::Splat<T>{work.cap});
}

template <class T>
TILERY_DETAIL_FLATTEN void differentiate(const ScoreGradients<T>& work) {
  using Batch = simd::Batch<T>;
  constexpr T log2e = std::numbers::log2e_v<T>;
  const Batch before(work.is_natural ? work.scale : work.scale * log2e);
  const Batch after(work.is_natural ? log2e : 1);
  for (int64 query = 0; query < work.queries; query += simd::lanes<T>) {
    const Batch lse = simd::load(work.lse + query);
    const Batch residual = simd::load(work.residual + query);
    const Batch delta = simd::load(work.delta + query);
    for (int64 key = 0, keys = work.keys; key < keys; ++key) {
      T* score = work.scores.at(key, query);
      T* pull = work.pulls.at(key, query);
      const Batch exponent = (simd::load(score) * before - lse - residual) * after;
      // Rounding can lift the exponent above 0, and by much where the scores are huge.
      const Batch p = Power{}(Lanes<Batch>::select(exponent > Batch(T{}), Batch(T{}), exponent));
      Batch ds = p * (simd::load(pull) - delta);
      if (work.slopes != nullptr) ds = ds * simd::load(work.slopes + (score - work.scores.data));
      simd::store(score, p);
      simd::store(pull, ds);
    }
  }
}

}  // namespace tilery::detail::evaluator
