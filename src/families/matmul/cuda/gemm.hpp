// A matmul or a convolution as the GPU's schedule sees it: a batch of matrices, whose columns run
// along the output's memory wherever that can be.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cuda/matrix.hpp"
#include "cuda/pipeline.hpp"
#include "families/matmul/matmul.hpp"

namespace tilery::detail::emitter {

inline constexpr int float_planes = 3;

/// How to write an operand that strides do not describe: a convolution's windows. With several
/// planes, they follow one another as more images would.
struct Windows {
  std::int64_t count = 0;
  std::function<std::string(PipelineWriter&, const std::string& name, const std::string& data,
                            int planes)>
      view;
  /// For tiles of (windows, taps and channels).
  std::function<std::string(PipelineWriter&, int planes, int rows, int columns, bool as_tf32)>
      copier;
  bool by_tma = false;     ///< Whether TMA copies steps that lie within one pixel.
  bool are_depth = false;  ///< Whether the windows are K, and their taps the rows or columns.
};

/// One operand, as (batch..., the product's rows or columns, K).
struct GemmOperand {
  StridedArray array;  ///< For its dtype and its address.
  Numbers batch;       ///< Strides.
  Side outer;
  Side depth;
  std::optional<Windows> windows = {};
  std::optional<Scales> scales = {};
  bool k_last = false;     ///< Whether its view must have K last, however it lies.
  int packing = 1;         ///< How many values along K each element holds.
  std::int64_t plane = 0;  ///< The stride between the planes of a split float32, or 0.

  [[nodiscard]] int planes() const { return plane == 0 ? 1 : float_planes; }
  /// That stand for one value.
  [[nodiscard]] double bytes() const { return 1.0 * size_of(array.dtype) * planes() / packing; }
  /// Whether it is contiguous along `outer`, so that its view has K first.
  [[nodiscard]] bool m_major() const;
  /// The first of the batch. Both sides are linear.
  [[nodiscard]] StridedArray matrix(bool k_first) const;
  /// The array that its pipeline reads, without broadcast batch axes, if strides can describe it.
  [[nodiscard]] std::optional<StridedArray> strided(const Numbers& batch_extents) const;
};

struct Gemm {
  /// Each is a main loop in include/tilery/kernels.
  enum class Loop : std::uint8_t { plain, tf32, fast_fp8, promote, split_float, dequantize };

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
  Loop loop = Loop::plain;
  int step_bytes = 128;          ///< Of K, in a row of the right operand's tile.
  std::optional<Groups> groups;  ///< They are the batch, which the box lacks if they cut rows.
  std::shared_ptr<const Gemm> unsplit;  ///< The same on the floats, if the operands are planes.

  /// Of what the tensor cores multiply.
  [[nodiscard]] DType dtype() const { return right.array.dtype; }
  [[nodiscard]] std::int64_t matrices() const;
  [[nodiscard]] bool groups_rows() const { return groups && !groups->cut_depth; }
  /// These are averages.
  [[nodiscard]] std::int64_t rows_in_group() const {
    return groups_rows() ? divide_up(rows, groups->count()) : rows;
  }
  [[nodiscard]] std::int64_t depth_in_group() const {
    return groups && groups->cut_depth ? divide_up(depth, groups->count()) : depth;
  }
  /// The numbers of the batch's axes, as template arguments.
  [[nodiscard]] std::string listed_batch_axes() const;
};

/// An operand whose axes `outer` and `depth` are its sides.
GemmOperand gemm_operand(const StridedArray& array, const std::vector<int>& batch_axes, int outer,
                         int depth);

/// Fills in the lengths.
Gemm measured(const Program& program, Gemm gemm);
/// Swaps the sides if the output runs along the rows, and fills in the lengths.
Gemm oriented(const Program& program, Gemm gemm);
/// Of (batch..., M, K) by (batch..., K, N), before it is oriented or measured.
Gemm gemm_of_operands(const Program& program, const StridedArray& left, const StridedArray& right);
Gemm gemm_of_matmul(const Program& program);

/// The axes in [first, last) that have more than one element.
std::vector<int> axes_between(int first, int last, const Dims& extents);
/// Those of the given axes that have more than one element.
Side side_of(const StridedArray& array, const std::vector<int>& axes);
std::int64_t length_of(const Side& side);

/// The given axes of a box, and an operand's strides along them.
Side side_along(const std::vector<int>& axes, const Dims& extents, const Dims& strides);

}  // namespace tilery::detail::emitter
