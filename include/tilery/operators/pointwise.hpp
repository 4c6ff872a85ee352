// The pointwise operators. Operands are Tensors (or Exprs, in a fused function) and numbers, and
// broadcast together. docs/operators.md describes each.
#pragma once

#include <string_view>

#include <tilery/operators/call.hpp>
#include <tilery/operators/table.hpp>

namespace tilery {

#define TILERY_DETAIL_ROW(name, ...)                 \
  template <detail::TensorOrExpr X>                  \
  X name(const X& x, const Options& options = {}) {  \
    return detail::call_operator<#name>(options, x); \
  }
TILERY_DETAIL_UNARY_OPERATORS(TILERY_DETAIL_ROW)
#undef TILERY_DETAIL_ROW

#define TILERY_DETAIL_ROW(name, ...)                                                 \
  template <class X, class Y>                                                        \
    requires detail::TensorsOrExprs<X, Y>                                            \
  detail::ResultOf<X, Y> name(const X& x, const Y& y, const Options& options = {}) { \
    return detail::call_operator<#name>(options, x, y);                              \
  }
TILERY_DETAIL_BINARY_OPERATORS(TILERY_DETAIL_ROW)
TILERY_DETAIL_ROW(bias_relu)
TILERY_DETAIL_ROW(clamp_min)
TILERY_DETAIL_ROW(clamp_max)
#undef TILERY_DETAIL_ROW

#define TILERY_DETAIL_ROW(name)                                      \
  template <class X, class Y, class Z>                               \
    requires detail::TensorsOrExprs<X, Y, Z>                         \
  detail::ResultOf<X, Y, Z> name(const X& x, const Y& y, const Z& z, \
                                 const Options& options = {}) {      \
    return detail::call_operator<#name>(options, x, y, z);           \
  }
TILERY_DETAIL_ROW(where)        // (condition, x, y)
TILERY_DETAIL_ROW(lerp)         // (x, end, weight)
TILERY_DETAIL_ROW(masked_fill)  // (x, mask, value)
#undef TILERY_DETAIL_ROW

template <detail::TensorOrExpr X>
X astype(const X& x, DType dtype, const Options& options = {}) {
  return detail::call_operator<"astype">(options, x, dtype);
}

template <detail::TensorOrExpr X>
X bitcast(const X& x, DType dtype, const Options& options = {}) {
  return detail::call_operator<"bitcast">(options, x, dtype);
}

struct ClampOptions {
  Value min = {};
  Value max = {};
  Tensor out = {};
  Stream stream = nullptr;
};

template <detail::TensorOrExpr X>
X clamp(const X& x, const ClampOptions& options) {
  return detail::call_operator<"clamp">(options, x, options.min, options.max);
}

struct NanToNumOptions {
  Value nan = 0.0;
  Value posinf = {};  ///< By default the dtype's greatest finite value.
  Value neginf = {};  ///< By default its least.
  Tensor out = {};
  Stream stream = nullptr;
};

template <detail::TensorOrExpr X>
X nan_to_num(const X& x, const NanToNumOptions& options = {}) {
  return detail::call_operator<"nan_to_num">(options, x, options.nan, options.posinf,
                                             options.neginf);
}

}  // namespace tilery
