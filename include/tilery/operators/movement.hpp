// The operators that move elements without computing.
#pragma once

#include <initializer_list>
#include <ranges>
#include <span>
#include <vector>

#include <tilery/operators/call.hpp>

namespace tilery {

struct CopyOptions {
  Stream stream = nullptr;
};

/// Writes `source` into any view on the same device, broadcasting and converting it.
void copy(const Tensor& source, const Tensor& destination, const CopyOptions& options = {});

struct TakeOptions {
  int axis = 0;
  Tensor out = {};
  Stream stream = nullptr;
};

template <detail::TensorOrExpr X>
X take(const X& table, const X& indices, const TakeOptions& options = {}) {
  return detail::call_operator<"take">(options, table, indices, detail::Fixed{options.axis});
}

template <std::ranges::contiguous_range Arrays, class X = std::ranges::range_value_t<Arrays>>
  requires detail::TensorOrExpr<X>
X concat(const Arrays& arrays, int axis, const Options& options = {}) {
  static const detail::Function& function = detail::find_operator("concat");
  std::vector<detail::Argument> arguments;
  arguments.reserve(std::size(arrays) + 1);
  for (const X& array : arrays) arguments.push_back(detail::to_argument(array));
  arguments.emplace_back(detail::Fixed{axis});
  return detail::call_with<X>(function, arguments, options.out, options.stream);
}

template <detail::TensorOrExpr X>
X concat(std::initializer_list<X> arrays, int axis, const Options& options = {}) {
  return concat(std::span(arrays), axis, options);
}

}  // namespace tilery
