// Attention, which never stores its scores.
#pragma once

#include <tilery/operators/call.hpp>

namespace tilery {

struct AttentionOptions {
  bool causal = false;     ///< The last query lines up with the last key that counts.
  Value scale = {};        ///< By default 1 / sqrt(size).
  Value key_lengths = {};  ///< Integers: how many keys count in each entry of the batch.
  Tensor out = {};
  Stream stream = nullptr;
};

/// Over (batch, heads, length, size). Neighbouring heads of `q` may share a head of `k` and `v`.
template <detail::TensorOrExpr X>
X attention(const X& q, const X& k, const X& v, const AttentionOptions& options = {}) {
  return detail::call_operator<"attention">(options, q, k, v, detail::Fixed{options.causal},
                                            options.scale, options.key_lengths);
}

}  // namespace tilery
