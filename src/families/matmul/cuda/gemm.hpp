// A matmul or a convolution as the GPU's schedule sees it: a batch of matrices, whose columns run
// along the output's memory wherever that can be.
#pragma once

#include <optional>
#include <vector>

#include "cuda/matrix.hpp"
#include "cuda/pipeline.hpp"

namespace tilery::detail::emitter {

/// One operand, as (batch..., the product's rows or columns, K).
struct GemmOperand {
  StridedArray array;  ///< For its dtype and its address.
  Numbers batch;       ///< Strides.
  Side outer;
  Side depth;
  /// If set, strides do not describe it, as with a convolution's windows. This adds its pipelined
  /// argument, in tiles of (rows, K), and returns the headers that that needs.
  std::function<std::vector<std::string>(PipelineWriter&, int rows, int depth)> windows = {};

  /// Whether it is contiguous along `outer`, so that its view has K first.
  [[nodiscard]] bool m_major() const;
  /// The array that its pipeline reads, without broadcast batch axes, if strides can describe it.
  [[nodiscard]] std::optional<StridedArray> strided(const Numbers& batch_extents) const;
};

struct Gemm {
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
  int step_bytes = 128;  ///< Of K, in a row of a tile.

  [[nodiscard]] DType dtype() const { return left.array.dtype; }
  [[nodiscard]] std::int64_t matrices() const;
};

/// Swaps the sides if the output runs along the rows, and fills in the lengths.
Gemm oriented(const Program& program, Gemm gemm);
Gemm gemm_of_matmul(const Program& program);

/// The axes in [first, last) that have more than one element.
std::vector<int> axes_between(int first, int last, const Dims& extents);
/// Those of the given axes that have more than one element.
Side side_of(const StridedArray& array, const std::vector<int>& axes);
std::int64_t length_of(const Side& side);

/// The given axes of a box, and an operand's strides along them.
Side side_along(const std::vector<int>& axes, const Dims& extents, const Dims& strides);

}  // namespace tilery::detail::emitter
