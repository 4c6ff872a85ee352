// The operators that draw random numbers. Those depend only on the seed, the offset and each
// element's row-major position. A seed is an integer, or an integer array of one element on the
// device: the replays of a CUDA graph draw anew if that array changes between them.
#pragma once

#include <tilery/operators/call.hpp>

namespace tilery {

struct RandomOptions {
  Value offset = 0;  ///< The first of Philox's counters, each of which has four words.
  Tensor out = {};
  Stream stream = nullptr;
};

/// Only the shape and the dtype of `x` are read.
template <detail::TensorOrExpr X>
X rand_like(const X& x, const Value& seed, const RandomOptions& options = {}) {
  return detail::call_operator<"rand_like">(options, x, seed, options.offset);
}

template <detail::TensorOrExpr X>
X randn_like(const X& x, const Value& seed, const RandomOptions& options = {}) {
  return detail::call_operator<"randn_like">(options, x, seed, options.offset);
}

/// From `low` to under `high`.
template <detail::TensorOrExpr X>
X randint_like(const X& x, std::int64_t low, std::int64_t high, const Value& seed,
               const RandomOptions& options = {}) {
  return detail::call_operator<"randint_like">(options, x, detail::Fixed{low}, detail::Fixed{high},
                                               seed, options.offset);
}

/// `p` is the chance that an element becomes 0.
template <detail::TensorOrExpr X>
X dropout(const X& x, const Value& p, const Value& seed, const RandomOptions& options = {}) {
  return detail::call_operator<"dropout">(options, x, p, seed, options.offset);
}

struct MultinomialOptions {
  bool replacement = false;
  Value offset = 0;
  Tensor out = {};
  Stream stream = nullptr;
};

template <detail::TensorOrExpr X>
X multinomial(const X& x, std::int64_t num_samples, const Value& seed,
              const MultinomialOptions& options = {}) {
  return detail::call_operator<"multinomial">(options, x, detail::Fixed{num_samples},
                                              detail::Fixed{options.replacement}, seed,
                                              options.offset);
}

/// The temperature and top_p are numbers, or arrays with one for each row.
struct SampleOptions {
  Value temperature = 1.0;
  std::optional<std::int64_t> top_k = {};
  Value top_p = {};
  Value offset = 0;
  Tensor out = {};
  Stream stream = nullptr;
};

template <detail::TensorOrExpr X>
X sample(const X& logits, const Value& seed, const SampleOptions& options = {}) {
  return detail::call_operator<"sample">(options, logits, options.temperature, options.top_k,
                                         options.top_p, seed, options.offset);
}

}  // namespace tilery
