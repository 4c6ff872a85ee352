// Attention, which never stores its scores. docs/attention.md describes the options.
#pragma once

#include <tilery/operators/results.hpp>

namespace tilery {

struct AttentionOptions {
  bool causal = false;     ///< The last query lines up with the last key that counts.
  Value scale = {};        ///< By default 1 / sqrt(size).
  Value key_lengths = {};  ///< Integers: how many keys count in each entry of the batch.
  Value mask = {};         ///< Bool, or added to the scores. It broadcasts to them.
  std::optional<std::int64_t> window = {};  ///< A query sees only keys nearer than this.
  Value softcap = {};
  Value sinks = {};  ///< For each head, one more logit, which has no value.
  Value dropout = 0.0;
  Value seed = {};
  Value offset = 0;
  Value query_offsets = {};  ///< Where packed sequences start, and where the last one ends.
  Value key_offsets = {};    ///< By default those of the queries.
  Value page_table = {};     ///< (batch, pages), for `k` and `v` of (pages, heads, slots, size).
  Tensor out = {};
  Stream stream = nullptr;
};

namespace detail {

template <OperatorName Name, std::size_t Results, class X>
std::array<X, Results> attend(const X& q, const X& k, const X& v, const AttentionOptions& o,
                              std::array<Tensor, Results> outs, const auto&... last) {
  return call_for_results<Name>(std::move(outs), o.stream, q, k, v, Fixed{o.causal}, o.scale,
                                o.key_lengths, o.mask, o.window, o.softcap, o.sinks, o.dropout,
                                o.seed, o.offset, o.query_offsets, o.key_offsets, o.page_table,
                                last...);
}

}  // namespace detail

/// Over (batch, heads, length, size). Neighbouring heads of `q` may share a head of `k` and `v`.
template <detail::TensorOrExpr X>
X attention(const X& q, const X& k, const X& v, const AttentionOptions& options = {}) {
  return detail::attend<"attention", 1>(q, k, v, options, {options.out}, detail::Fixed{false})[0];
}

/// Also gives each query's log-sum-exp. To write both in place, give `lse` as well as
/// `options.out`.
template <detail::TensorOrExpr X>
std::array<X, 2> attention_with_lse(const X& q, const X& k, const X& v,
                                    const AttentionOptions& options = {}, const Tensor& lse = {}) {
  return detail::attend<"attention", 2>(q, k, v, options, {options.out, lse}, detail::Fixed{true});
}

/// In a fused function: attention whose logits are `score(scores)`. That takes the scaled products
/// as (batch, heads, queries, keys), and its pointwise steps run in the kernel.
template <class Score>
Expr flex_attention(const Expr& q, const Expr& k, const Expr& v, const Score& score,
                    const AttentionOptions& options = {}) {
  const Expr scores = detail::attend<"_attention_scores", 1>(q, k, v, options, {})[0];
  return detail::attend<"_flex_attention", 2>(q, k, v, options, {}, scores, Expr(score(scores)))[0];
}

}  // namespace tilery
