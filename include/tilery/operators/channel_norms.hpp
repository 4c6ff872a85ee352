// The norms of (images, channels, ...). A weight and a bias have an element for each channel; write
// {} for an absent one.
#pragma once

#include <array>

#include <tilery/operators/normalization.hpp>
#include <tilery/operators/results.hpp>

namespace tilery {

/// By the given statistics, or if both are {} by the batch's own.
template <detail::TensorOrExpr X>
X batch_norm(const X& x, const Value& running_mean, const Value& running_var,
             const Value& weight = {}, const Value& bias = {},
             const LayerNormOptions& options = {}) {
  const bool trains = running_mean.tensor() == nullptr && running_mean.expression() == nullptr;
  return detail::call_operator<"batch_norm">(options, x, running_mean, running_var, weight, bias,
                                             detail::Fixed{trains}, 0.0, options.eps);
}

struct BatchNormTrainingOptions {
  Value momentum = 0.1;
  Value eps = 1e-5;
  std::array<Tensor, 3> out = {};  ///< The last two may be the running statistics themselves.
  Stream stream = nullptr;
};

/// By the batch's own statistics. Gives the result, and the new running mean and variance.
template <detail::TensorOrExpr X>
std::array<X, 3> batch_norm_training(const X& x, const X& running_mean, const X& running_var,
                                     const Value& weight = {}, const Value& bias = {},
                                     const BatchNormTrainingOptions& options = {}) {
  return detail::call_for_results<"batch_norm">(options.out, options.stream, x, running_mean,
                                                running_var, weight, bias, detail::Fixed{true},
                                                options.momentum, options.eps);
}

template <detail::TensorOrExpr X>
X group_norm(const X& x, std::int64_t num_groups, const Value& weight = {}, const Value& bias = {},
             const LayerNormOptions& options = {}) {
  return detail::call_operator<"group_norm">(options, x, detail::Fixed{num_groups}, weight, bias,
                                             options.eps);
}

template <detail::TensorOrExpr X>
X instance_norm(const X& x, const Value& weight = {}, const Value& bias = {},
                const LayerNormOptions& options = {}) {
  return detail::call_operator<"instance_norm">(options, x, weight, bias, options.eps);
}

}  // namespace tilery
