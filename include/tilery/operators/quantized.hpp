// Quantised weights, and products of float8 and int8. docs/products.md describes the formats.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <tilery/operators/results.hpp>

namespace tilery {

/// A weight of (out, in) as plain Tensors or Exprs.
template <detail::TensorOrExpr X>
struct Quantized {
  X values;
  X scales;
  std::optional<X> zeros = {};
};

struct QuantizeOptions {
  std::optional<std::int64_t> group = {};  ///< The inputs that share a scale; by default all.
  bool zero_points = false;                ///< Only for "int4".
  Stream stream = nullptr;
};

/// `format` is "int4", "int8" or "fp8".
template <detail::TensorOrExpr X>
Quantized<X> quantize(const X& weight, std::string_view format,
                      const QuantizeOptions& options = {}) {
  const auto call = [&]<std::size_t Count>(const std::array<Tensor, Count>& outs) {
    return detail::call_for_results<"quantize">(outs, options.stream, weight, format, options.group,
                                                detail::Fixed{options.zero_points});
  };
  if (options.zero_points) {
    const auto [values, scales, zeros] = call(std::array<Tensor, 3>{});
    return {values, scales, zeros};
  }
  const auto [values, scales] = call(std::array<Tensor, 2>{});
  return {values, scales};
}

template <detail::TensorOrExpr X>
X dequantize(const Quantized<X>& weight, const Options& options = {}) {
  const Value zeros = weight.zeros ? Value(*weight.zeros) : Value();
  return detail::call_operator<"dequantize">(options, weight.values, weight.scales, zeros);
}

template <detail::TensorOrExpr X>
X linear(const X& x, const Quantized<X>& weight, const Value& bias = {},
         const Options& options = {}) {
  const Value zeros = weight.zeros ? Value(*weight.zeros) : Value();
  return detail::call_operator<"quantized_linear">(options, x, weight.values, weight.scales, zeros,
                                                   bias);
}

struct ScaledMatmulOptions {
  Value a_scales = {};
  Value b_scales = {};
  Value bias = {};
  std::optional<DType> dtype = {};  ///< By default float32, or int32 for int8 alone.
  bool fast = false;  ///< Whether all of K may be added in the tensor cores' few bits for float8.
  Tensor out = {};
  Stream stream = nullptr;
};

/// Of (M, K) and (K, N), both float8 or both int8.
template <detail::TensorOrExpr X>
X scaled_matmul(const X& a, const X& b, const ScaledMatmulOptions& options = {}) {
  const auto call = [&](const auto& dtype) {
    return detail::call_operator<"scaled_matmul">(options, a, b, options.a_scales, options.b_scales,
                                                  options.bias, dtype, detail::Fixed{options.fast});
  };
  return options.dtype ? call(*options.dtype) : call(std::nullopt);
}

}  // namespace tilery
