// The operators that move elements without computing.
#pragma once

#include <initializer_list>
#include <optional>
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

struct IndexOptions {
  int axis = 0;
  Tensor out = {};
  Stream stream = nullptr;
};
using TakeOptions = IndexOptions;

template <detail::TensorOrExpr X>
X take(const X& table, const X& indices, const IndexOptions& options = {}) {
  return detail::call_operator<"take">(options, table, indices, detail::Fixed{options.axis});
}

template <detail::TensorOrExpr X>
X index_select(const X& x, const X& indices, const IndexOptions& options = {}) {
  return detail::call_operator<"index_select">(options, x, indices, detail::Fixed{options.axis});
}

template <detail::TensorOrExpr X>
X gather(const X& x, const X& indices, const IndexOptions& options = {}) {
  return detail::call_operator<"gather">(options, x, indices, detail::Fixed{options.axis});
}

template <detail::TensorOrExpr X>
X index_copy(const X& x, const X& indices, const Value& source, const IndexOptions& options = {}) {
  return detail::call_operator<"index_copy">(options, x, indices, source,
                                             detail::Fixed{options.axis});
}

template <detail::TensorOrExpr X>
X scatter(const X& x, const X& indices, const Value& source, const IndexOptions& options = {}) {
  return detail::call_operator<"scatter">(options, x, indices, source, detail::Fixed{options.axis});
}

/// The bounds are read as Python reads them, and one that is left out is that end of the axis.
struct SliceOptions {
  int axis = 0;
  std::optional<std::int64_t> start = {};
  std::optional<std::int64_t> stop = {};
  std::int64_t step = 1;
  Tensor out = {};
  Stream stream = nullptr;
};

template <detail::TensorOrExpr X>
X slice_scatter(const X& x, const Value& source, const SliceOptions& options = {}) {
  return detail::call_operator<"slice_scatter">(options, x, source, detail::Fixed{options.axis},
                                                options.start, options.stop,
                                                detail::Fixed{options.step});
}

struct PadOptions {
  Value value = 0;
  Tensor out = {};
  Stream stream = nullptr;
};

/// `widths` has a pair for each of the last axes, the last axis first.
template <detail::TensorOrExpr X>
X pad(const X& x, const Dims& widths, const PadOptions& options = {}) {
  return detail::call_operator<"pad">(options, x, Axes(widths), options.value);
}

template <detail::TensorOrExpr X>
X roll(const X& x, std::int64_t shift, int axis = -1, const Options& options = {}) {
  return detail::call_operator<"roll">(options, x, detail::Fixed{shift}, detail::Fixed{axis});
}

template <detail::TensorOrExpr X>
X unfold(const X& x, std::int64_t size, std::int64_t step = 1, int axis = -1,
         const Options& options = {}) {
  return detail::call_operator<"unfold">(options, x, detail::Fixed{size}, detail::Fixed{step},
                                         detail::Fixed{axis});
}

template <detail::TensorOrExpr X>
X positions(const X& x, int axis, const Options& options = {}) {
  return detail::call_operator<"positions">(options, x, detail::Fixed{axis});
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
