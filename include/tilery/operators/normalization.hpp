// The operators that scale each row by its own statistics, and the loss that is built on them.
#pragma once

#include <string_view>

#include <tilery/operators/call.hpp>

namespace tilery {

struct SoftmaxOptions {
  int axis = -1;
  Tensor out = {};
  Stream stream = nullptr;
};

template <detail::TensorOrExpr X>
X softmax(const X& x, const SoftmaxOptions& options = {}) {
  return detail::call_operator<"softmax">(options, x, detail::Fixed{options.axis});
}

template <detail::TensorOrExpr X>
X log_softmax(const X& x, const SoftmaxOptions& options = {}) {
  return detail::call_operator<"log_softmax">(options, x, detail::Fixed{options.axis});
}

struct LayerNormOptions {
  Value eps = 1e-5;
  Tensor out = {};
  Stream stream = nullptr;
};

/// Over the last axis, or over as many as `weight` or `bias` has. Write {} for an absent one.
template <detail::TensorOrExpr X>
X layer_norm(const X& x, const Value& weight = {}, const Value& bias = {},
             const LayerNormOptions& options = {}) {
  return detail::call_operator<"layer_norm">(options, x, weight, bias, options.eps);
}

struct RmsNormOptions {
  Value eps = 1e-6;
  Tensor out = {};
  Stream stream = nullptr;
};

template <detail::TensorOrExpr X>
X rms_norm(const X& x, const Value& weight = {}, const RmsNormOptions& options = {}) {
  return detail::call_operator<"rms_norm">(options, x, weight, options.eps);
}

struct CrossEntropyOptions {
  Value ignore_index = -100;
  std::string_view reduction = "mean";  ///< Or "sum" or "none".
  Tensor out = {};
  Stream stream = nullptr;
};

/// The classes are on the last axis of `logits`.
template <detail::TensorOrExpr X>
X cross_entropy(const X& logits, const X& target, const CrossEntropyOptions& options = {}) {
  return detail::call_operator<"cross_entropy">(options, logits, target, options.ignore_index,
                                                options.reduction);
}

}  // namespace tilery
