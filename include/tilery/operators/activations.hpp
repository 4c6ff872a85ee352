// The activations that have options. The others are in pointwise.hpp.
#pragma once

#include <string_view>

#include <tilery/operators/call.hpp>

namespace tilery {

struct LeakyReluOptions {
  Value negative_slope = 0.01;
  Tensor out = {};
  Stream stream = nullptr;
};

template <detail::TensorOrExpr X>
X leaky_relu(const X& x, const LeakyReluOptions& options = {}) {
  return detail::call_operator<"leaky_relu">(options, x, options.negative_slope);
}

struct EluOptions {
  Value alpha = 1.0;
  Tensor out = {};
  Stream stream = nullptr;
};

template <detail::TensorOrExpr X>
X elu(const X& x, const EluOptions& options = {}) {
  return detail::call_operator<"elu">(options, x, options.alpha);
}

struct GeluOptions {
  std::string_view approximate = "none";  ///< Or "tanh".
  Tensor out = {};
  Stream stream = nullptr;
};

template <detail::TensorOrExpr X>
X gelu(const X& x, const GeluOptions& options = {}) {
  return detail::call_operator<"gelu">(options, x, options.approximate);
}

struct SoftplusOptions {
  Value beta = 1.0;
  Value threshold = 20.0;
  Tensor out = {};
  Stream stream = nullptr;
};

template <detail::TensorOrExpr X>
X softplus(const X& x, const SoftplusOptions& options = {}) {
  return detail::call_operator<"softplus">(options, x, options.beta, options.threshold);
}

struct HardtanhOptions {
  Value min_val = -1.0;
  Value max_val = 1.0;
  Tensor out = {};
  Stream stream = nullptr;
};

template <detail::TensorOrExpr X>
X hardtanh(const X& x, const HardtanhOptions& options = {}) {
  return detail::call_operator<"hardtanh">(options, x, options.min_val, options.max_val);
}

}  // namespace tilery
