// The operators that order elements. Those that give two results give the values, and then the
// int64 positions that they came from.
#pragma once

#include <array>

#include <tilery/operators/results.hpp>

namespace tilery {

/// `Result` is a Tensor, or a std::array of two.
template <class Result = std::array<Tensor, 2>>
struct SortOptions {
  int axis = -1;
  bool descending = false;
  Result out = {};
  Stream stream = nullptr;
};

template <detail::TensorOrExpr X>
std::array<X, 2> sort(const X& x, const SortOptions<>& options = {}) {
  return detail::call_for_results<"sort">(options.out, options.stream, x,
                                          detail::Fixed{options.axis},
                                          detail::Fixed{options.descending});
}

template <detail::TensorOrExpr X>
X argsort(const X& x, const SortOptions<Tensor>& options = {}) {
  return detail::call_operator<"argsort">(options, x, detail::Fixed{options.axis},
                                          detail::Fixed{options.descending});
}

struct TopkOptions {
  int axis = -1;
  bool largest = true;
  std::array<Tensor, 2> out = {};
  Stream stream = nullptr;
};

template <detail::TensorOrExpr X>
std::array<X, 2> topk(const X& x, std::int64_t k, const TopkOptions& options = {}) {
  return detail::call_for_results<"topk">(options.out, options.stream, x, detail::Fixed{k},
                                          detail::Fixed{options.axis},
                                          detail::Fixed{options.largest});
}

struct SearchOptions {
  bool right = false;
  Tensor out = {};
  Stream stream = nullptr;
};

template <detail::TensorOrExpr X>
X searchsorted(const X& x, const Value& values, const SearchOptions& options = {}) {
  return detail::call_operator<"searchsorted">(options, x, values, detail::Fixed{options.right});
}

template <detail::TensorOrExpr X>
std::array<X, 2> cummax(const X& x, int axis, const PairOptions& options = {}) {
  return detail::call_for_results<"cummax">(options.out, options.stream, x, detail::Fixed{axis});
}

template <detail::TensorOrExpr X>
std::array<X, 2> cummin(const X& x, int axis, const PairOptions& options = {}) {
  return detail::call_for_results<"cummin">(options.out, options.stream, x, detail::Fixed{axis});
}

}  // namespace tilery
