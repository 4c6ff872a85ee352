// The operators that order elements. Those that give two results give the values, and then the
// int64 positions that they came from.
#pragma once

#include <array>

#include <tilery/operators/results.hpp>

namespace tilery {

struct PairOptions {
  std::array<Tensor, 2> out = {};
  Stream stream = nullptr;
};

template <detail::TensorOrExpr X>
std::array<X, 2> cummax(const X& x, int axis, const PairOptions& options = {}) {
  return detail::call_for_results<"cummax">(options.out, options.stream, x, detail::Fixed{axis});
}

template <detail::TensorOrExpr X>
std::array<X, 2> cummin(const X& x, int axis, const PairOptions& options = {}) {
  return detail::call_for_results<"cummin">(options.out, options.stream, x, detail::Fixed{axis});
}

}  // namespace tilery
