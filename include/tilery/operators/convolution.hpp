// Convolution, and its transpose. `x` is (images, channels, ...). If its channels are its fastest
// axis in memory, so are those of the result. Write {} for an absent bias.
#pragma once

#include <cstdint>

#include <tilery/operators/call.hpp>

namespace tilery {

/// One number for both, or {height, width}.
struct HeightAndWidth {
  HeightAndWidth(std::int64_t both) : height(both), width(both) {}
  HeightAndWidth(std::int64_t down, std::int64_t across) : height(down), width(across) {}

  operator Axes() const { return {height, width}; }

  std::int64_t height;
  std::int64_t width;
};

/// Each of the `Sizes` is one number, or one for each spatial axis.
template <class Sizes = Axes>
struct ConvOptions {
  Sizes stride = 1;
  Sizes padding = 0;  ///< Zeros on both sides.
  Sizes dilation = 1;
  bool tf32 = false;
  Tensor out = {};
  Stream stream = nullptr;
  std::int64_t groups = 1;
};
using Conv2dOptions = ConvOptions<HeightAndWidth>;

struct ConvTransposeOptions {
  Axes stride = 1;
  Axes padding = 0;
  Axes output_padding = 0;
  Axes dilation = 1;
  std::int64_t groups = 1;
  bool tf32 = false;
  Tensor out = {};
  Stream stream = nullptr;
};

// The weight is (filters, channels / groups, ...).
// That of a transposed convolution is (channels, filters / groups, ...).
#define TILERY_DETAIL_CONVOLUTIONS(N, OwnOptions)                                            \
  template <detail::TensorOrExpr X>                                                          \
  X conv##N##d(const X& x, const X& weight, const Value& bias = {},                          \
               const OwnOptions& options = {}) {                                             \
    return detail::call_operator<"conv" #N "d">(                                             \
        options, x, weight, bias, Axes(options.stride), Axes(options.padding),               \
        Axes(options.dilation), detail::Fixed{options.tf32}, detail::Fixed{options.groups}); \
  }                                                                                          \
  template <detail::TensorOrExpr X>                                                          \
  X conv_transpose##N##d(const X& x, const X& weight, const Value& bias = {},                \
                         const ConvTransposeOptions& options = {}) {                         \
    return detail::call_operator<"conv_transpose" #N "d">(                                   \
        options, x, weight, bias, options.stride, options.padding, options.dilation,         \
        detail::Fixed{options.tf32}, detail::Fixed{options.groups}, options.output_padding); \
  }
TILERY_DETAIL_CONVOLUTIONS(1, ConvOptions<>)
TILERY_DETAIL_CONVOLUTIONS(2, Conv2dOptions)
TILERY_DETAIL_CONVOLUTIONS(3, ConvOptions<>)
#undef TILERY_DETAIL_CONVOLUTIONS

}  // namespace tilery
