// Reductions over any set of axes, and scans along one.
#pragma once

#include <tilery/operators/call.hpp>
#include <tilery/operators/table.hpp>

namespace tilery {

struct ReduceOptions {
  Axes axis = {};
  bool keepdims = false;
  Tensor out = {};
  Stream stream = nullptr;
};

#define TILERY_DETAIL_ROW(name, ...)                                      \
  template <detail::TensorOrExpr X>                                       \
  X name(const X& x, const ReduceOptions& options = {}) {                 \
    return detail::call_operator<#name>(options, x, options.axis,         \
                                        detail::Fixed{options.keepdims}); \
  }
TILERY_DETAIL_REDUCTIONS(TILERY_DETAIL_ROW)
#undef TILERY_DETAIL_ROW

struct VarianceOptions {
  Axes axis = {};
  bool keepdims = false;
  Value correction = 0;  ///< Taken from the number of elements before dividing by it.
  Tensor out = {};
  Stream stream = nullptr;
};

template <detail::TensorOrExpr X>
X var(const X& x, const VarianceOptions& options = {}) {
  return detail::call_operator<"var">(options, x, options.axis, detail::Fixed{options.keepdims},
                                      options.correction);
}

template <detail::TensorOrExpr X>
X std(const X& x, const VarianceOptions& options = {}) {
  return detail::call_operator<"std">(options, x, options.axis, detail::Fixed{options.keepdims},
                                      options.correction);
}

struct VectorNormOptions {
  Axes axis = {};
  bool keepdims = false;
  double ord = 2;
  Tensor out = {};
  Stream stream = nullptr;
};

template <detail::TensorOrExpr X>
X vector_norm(const X& x, const VectorNormOptions& options = {}) {
  return detail::call_operator<"vector_norm">(
      options, x, options.axis, detail::Fixed{options.keepdims}, detail::Fixed{options.ord});
}

template <detail::TensorOrExpr X>
X cumsum(const X& x, int axis, const Options& options = {}) {
  return detail::call_operator<"cumsum">(options, x, detail::Fixed{axis});
}

template <detail::TensorOrExpr X>
X cumprod(const X& x, int axis, const Options& options = {}) {
  return detail::call_operator<"cumprod">(options, x, detail::Fixed{axis});
}

}  // namespace tilery
