// The operators that sum products: matmul and convolution. In a fused function, the
// pointwise work after a matmul or a convolution joins its kernel.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <tilery/operators/call.hpp>

namespace tilery {

struct MatmulOptions {
  bool tf32 = false;  ///< Whether float32 operands may be rounded to 10 bits of mantissa.
  Tensor out = {};
  Stream stream = nullptr;
};

/// By NumPy's rules for batches and vectors.
template <detail::TensorOrExpr X>
X matmul(const X& a, const X& b, const MatmulOptions& options = {}) {
  return detail::call_operator<"matmul">(options, a, b, detail::Fixed{options.tf32});
}

/// `x` is (..., in) and `weight` is (out, in). Write {} for an absent bias.
template <detail::TensorOrExpr X>
X linear(const X& x, const X& weight, const Value& bias = {}, const MatmulOptions& options = {}) {
  return detail::call_operator<"linear">(options, x, weight, bias, detail::Fixed{options.tf32});
}

/// The rows of `x` from ends[g - 1] to before ends[g], times weights[g]. If `weights` is one matrix
/// the groups cut K instead, and each has a result.
template <detail::TensorOrExpr X>
X grouped_matmul(const X& x, const X& weights, const X& ends, const Options& options = {}) {
  return detail::call_operator<"grouped_matmul">(options, x, weights, ends);
}

struct LinearCrossEntropyOptions {
  Value ignore_index = -100;
  std::string_view reduction = "mean";  ///< Or "sum" or "none".
  double label_smoothing = 0;
  std::optional<double> softcap = {};  ///< If given, a logit z becomes softcap * tanh(z / softcap).
  Tensor out = {};
  Stream stream = nullptr;
};

/// cross_entropy(linear(x, weight), target), which holds the logits of only some rows at a time.
template <detail::TensorOrExpr X>
X linear_cross_entropy(const X& x, const X& weight, const X& target,
                       const LinearCrossEntropyOptions& options = {}) {
  const auto call = [&](const auto& softcap) {
    return detail::call_operator<"linear_cross_entropy">(
        options, x, weight, target, options.ignore_index, options.reduction,
        detail::Fixed{options.label_smoothing}, softcap);
  };
  return options.softcap ? call(detail::Fixed{*options.softcap}) : call(std::nullopt);
}

}  // namespace tilery
