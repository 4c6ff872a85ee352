// The operators that join values at indices. Their results do not vary from run to run.
#pragma once

#include <string_view>

#include <tilery/operators/movement.hpp>

namespace tilery {

template <detail::TensorOrExpr X>
X index_add(const X& x, const X& indices, const Value& source, const IndexOptions& options = {}) {
  return detail::call_operator<"index_add">(options, x, indices, source,
                                            detail::Fixed{options.axis});
}

template <detail::TensorOrExpr X>
X scatter_add(const X& x, const X& indices, const Value& source, const IndexOptions& options = {}) {
  return detail::call_operator<"scatter_add">(options, x, indices, source,
                                              detail::Fixed{options.axis});
}

struct IndexReduceOptions {
  int axis = 0;
  bool include_self = true;
  Tensor out = {};
  Stream stream = nullptr;
};

/// `reduce` is "sum", "prod", "mean", "amax" or "amin".
template <detail::TensorOrExpr X>
X index_reduce(const X& x, const X& indices, const Value& source, std::string_view reduce,
               const IndexReduceOptions& options = {}) {
  return detail::call_operator<"index_reduce">(options, x, indices, source,
                                               detail::Fixed{options.axis}, reduce,
                                               detail::Fixed{options.include_self});
}

template <detail::TensorOrExpr X>
X scatter_reduce(const X& x, const X& indices, const Value& source, std::string_view reduce,
                 const IndexReduceOptions& options = {}) {
  return detail::call_operator<"scatter_reduce">(options, x, indices, source,
                                                 detail::Fixed{options.axis}, reduce,
                                                 detail::Fixed{options.include_self});
}

struct IndexPutOptions {
  bool accumulate = false;
  Tensor out = {};
  Stream stream = nullptr;
};

/// Entry i of `indices` has the positions along axis i of `x`.
template <detail::TensorOrExpr X>
X index_put(const X& x, const X& indices, const Value& source,
            const IndexPutOptions& options = {}) {
  return detail::call_operator<"index_put">(options, x, indices, source,
                                            detail::Fixed{options.accumulate});
}

template <detail::TensorOrExpr X>
X bincount(const X& x, std::int64_t length, const Value& weights = {},
           const Options& options = {}) {
  return detail::call_operator<"bincount">(options, x, detail::Fixed{length}, weights);
}

}  // namespace tilery
