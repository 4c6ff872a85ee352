// Attention from primitives and matmuls, with all its scores in memory. It is the kernels' oracle,
// and serves heads that are too large for them, and the gradient of a bias.
#pragma once

#include "families/attention/attention.hpp"

namespace tilery::detail::graph {

/// Has zeros for the keys and values that no query may read, and for queries in no sequence.
AttentionTerms with_padding_zeroed(AttentionTerms call);

/// scale * queries * keys^T, as (batch, heads, queries, keys).
Term written_out_scores(const AttentionTerms& call);

/// The results of the attention family.
std::vector<Term> written_out_attention(const AttentionTerms& call);

/// The cotangent of the logits, as (batch, heads, queries, keys), for a backward call.
Term written_out_logits_gradient(const AttentionTerms& call);

}  // namespace tilery::detail::graph
