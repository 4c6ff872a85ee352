// A two-dimensional convolution of any form, with its gradients, from the families' kernels.
#pragma once

#include "ops/windows.hpp"

namespace tilery::detail::graph {

struct PlanarConvolution {
  WindowAxes axes;  ///< The height and the width. Their padding may be negative.
  std::int64_t groups = 1;
  bool tf32 = false;
  DType dtype = DType::float32;    ///< Of the operands.
  DType rounded = DType::float32;  ///< What the result and the image's gradient are rounded to.

  /// `x` is (images, channels, height, width), and `bias` may be empty.
  [[nodiscard]] Term operator()(const Term& x, const Term& weight, const Term& bias = {}) const;
};

}  // namespace tilery::detail::graph
