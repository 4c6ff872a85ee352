// A Program as the GPU schedules see it: its axes in two groups, rows and columns, with the columns
// along memory wherever that can be.
#pragma once

#include <cstdint>
#include <vector>

#include "plan/program.hpp"

namespace tilery::detail::emitter {

using Numbers = std::vector<std::int64_t>;

/// One group of axes, and an operand's strides along them.
struct Side {
  Numbers extents;
  Numbers strides;
  bool generic = false;  ///< Nothing about the strides is to be compiled in.

  [[nodiscard]] bool varies() const;
  /// Whether one stride describes the whole group.
  [[nodiscard]] bool linear() const;
  [[nodiscard]] std::int64_t fastest_stride() const { return strides.empty() ? 0 : strides.back(); }
};

struct MatrixOperand {
  const StridedArray* operand = nullptr;
  Side rows;
  Side cols;
  bool transposed = false;  ///< It is contiguous along the rows, and goes through a transpose.
  std::int64_t pitch =
      0;  ///< Divides each distance that a lookup adds, or a bounded load's bounds.

  [[nodiscard]] int element_bytes() const { return size_of(operand->dtype); }
  [[nodiscard]] const Side& side(int axis) const { return axis == 0 ? rows : cols; }
  /// The side along which its accesses run, and the other.
  [[nodiscard]] const Side& fast() const { return transposed ? rows : cols; }
  [[nodiscard]] const Side& slow() const { return transposed ? cols : rows; }
  /// The most elements, up to `limit`, that its accesses can move at once.
  [[nodiscard]] int alignment(int limit) const;
  /// If it varies along the columns but not from each to the next: the length, up to `limit`, of
  /// its aligned runs of one value. Otherwise 1.
  [[nodiscard]] int repeats(int limit) const;
};

struct Matrix {
  std::int64_t rows = 1;
  std::int64_t cols = 1;
  int reduction_axis = -1;  ///< 1 for the row schedules, 0 for the column ones, -1 for pointwise.
  std::vector<MatrixOperand> inputs;
  std::vector<MatrixOperand> outputs;

  [[nodiscard]] std::int64_t length(int axis) const { return axis == 0 ? rows : cols; }
  /// Whether an operand is as large as the matrix, so that its accesses decide the time.
  [[nodiscard]] bool is_full(const MatrixOperand& x) const {
    return x.operand->buffer != no_memory && (rows == 1 || x.rows.varies()) &&
           (cols == 1 || x.cols.varies());
  }
  /// The full operands, inputs first.
  [[nodiscard]] std::vector<const MatrixOperand*> full() const;
};

/// For each step, whether its value may change along an axis of the matrix.
std::vector<bool> varying(const Program& program, const Matrix& matrix, int axis);

/// Points into `program`.
/// A `generic` matrix depends only on the ranks of the two groups, and barely on those.
Matrix matrix_of(const Program& program, bool generic = false);

}  // namespace tilery::detail::emitter
