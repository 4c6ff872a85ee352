// A matmul or a convolution as the GPU's schedule sees it: a batch of matrices, whose columns run
// along the output's memory wherever that can be.
#pragma once

#include <optional>
#include <vector>

#include "cuda/matrix.hpp"

namespace tilery::detail::emitter {

/// One factor, as (batch..., the product's rows or columns, K).
struct GemmOperand {
  Factor array;   ///< For its dtype and its address.
  Numbers batch;  ///< Strides.
  Side outer;
  Side depth;
  /// If so, it is the windows of the convolution's image, and has no strides of its own.
  bool windows = false;

  /// Whether it is contiguous along `outer`, so that its view has K first.
  [[nodiscard]] bool m_major() const;
  /// The array that its pipeline reads, without broadcast batch axes, if strides can describe it.
  [[nodiscard]] std::optional<Factor> strided(const Numbers& batch_extents) const;
};

struct Product {
  // Axes of the program's box, none of extent 1.
  std::vector<int> batch_axes;
  std::vector<int> row_axes;
  std::vector<int> column_axes;

  Numbers batch;
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  std::int64_t depth = 1;
  GemmOperand left;
  GemmOperand right;
  bool tf32 = false;

  [[nodiscard]] DType dtype() const { return left.array.dtype; }
  [[nodiscard]] std::int64_t matrices() const;
};

Product product_of(const Program& program);

/// The same side, without its axes of extent 1.
Side without_ones(const Side& side);

/// The given axes of a box, and an operand's strides along them.
Side side_along(const std::vector<int>& axes, const Numbers& extents, const Numbers& strides);

}  // namespace tilery::detail::emitter
