// Pooling and resampling over the last axes. Each size is one number, or one for each axis.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include <tilery/operators/results.hpp>

namespace tilery {

/// `Result` is a Tensor, or a std::array of two.
template <class Result = Tensor>
struct MaxPoolOptions {
  Axes stride = {};  ///< By default the kernel's size.
  Axes padding = 0;
  Axes dilation = 1;
  bool ceil_mode = false;
  Result out = {};
  Stream stream = nullptr;
};

struct AvgPoolOptions {
  Axes stride = {};
  Axes padding = 0;
  bool ceil_mode = false;
  bool count_include_pad = true;
  std::optional<std::int64_t> divisor_override = {};
  Tensor out = {};
  Stream stream = nullptr;
};

#define TILERY_DETAIL_POOLS(N)                                                                     \
  template <detail::TensorOrExpr X>                                                                \
  X max_pool##N##d(const X& x, const Axes& kernel_size, const MaxPoolOptions<>& options = {}) {    \
    return detail::call_operator<"max_pool" #N "d">(                                               \
        options, x, kernel_size, options.stride, options.padding, options.dilation,                \
        detail::Fixed{options.ceil_mode}, detail::Fixed{false});                                   \
  }                                                                                                \
  template <detail::TensorOrExpr X>                                                                \
  std::array<X, 2> max_pool##N##d_with_indices(                                                    \
      const X& x, const Axes& kernel_size,                                                         \
      const MaxPoolOptions<std::array<Tensor, 2>>& options = {}) {                                 \
    return detail::call_for_results<"max_pool" #N "d">(                                            \
        options.out, options.stream, x, kernel_size, options.stride, options.padding,              \
        options.dilation, detail::Fixed{options.ceil_mode}, detail::Fixed{true});                  \
  }                                                                                                \
  template <detail::TensorOrExpr X>                                                                \
  X avg_pool##N##d(const X& x, const Axes& kernel_size, const AvgPoolOptions& options = {}) {      \
    return detail::call_operator<"avg_pool" #N "d">(                                               \
        options, x, kernel_size, options.stride, options.padding,                                  \
        detail::Fixed{options.ceil_mode}, detail::Fixed{options.count_include_pad},                \
        options.divisor_override);                                                                 \
  }                                                                                                \
  template <detail::TensorOrExpr X>                                                                \
  X adaptive_max_pool##N##d(const X& x, const Axes& output_size, const Options& options = {}) {    \
    return detail::call_operator<"adaptive_max_pool" #N "d">(options, x, output_size,              \
                                                             detail::Fixed{false});                \
  }                                                                                                \
  template <detail::TensorOrExpr X>                                                                \
  std::array<X, 2> adaptive_max_pool##N##d_with_indices(const X& x, const Axes& output_size,       \
                                                        const PairOptions& options = {}) {         \
    return detail::call_for_results<"adaptive_max_pool" #N "d">(options.out, options.stream, x,    \
                                                                output_size, detail::Fixed{true}); \
  }                                                                                                \
  template <detail::TensorOrExpr X>                                                                \
  X adaptive_avg_pool##N##d(const X& x, const Axes& output_size, const Options& options = {}) {    \
    return detail::call_operator<"adaptive_avg_pool" #N "d">(options, x, output_size);             \
  }
TILERY_DETAIL_POOLS(1)
TILERY_DETAIL_POOLS(2)
TILERY_DETAIL_POOLS(3)
#undef TILERY_DETAIL_POOLS

struct InterpolateOptions {
  std::string_view mode = "nearest";  ///< Or "nearest-exact" or "linear".
  bool align_corners = false;
  Tensor out = {};
  Stream stream = nullptr;
};

/// `x` is (images, channels, ...).
template <detail::TensorOrExpr X>
X interpolate(const X& x, const Axes& size, const InterpolateOptions& options = {}) {
  return detail::call_operator<"interpolate">(options, x, size, options.mode,
                                              detail::Fixed{options.align_corners});
}

}  // namespace tilery
