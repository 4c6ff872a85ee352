// Matrix: one operand of a product, as (length x depth) on whichever side of it it stands.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <vector>

#include <tilery/dims.hpp>

#include "cpu/candidates.hpp"
#include "cpu/matrix_routines.hpp"
#include "cpu/span.hpp"
#include "families/matmul/matmul.hpp"

namespace tilery::detail::evaluator {

struct Matrix {
  /// Takes a block, and how far into the wanted rows and depths it starts. One with no data is all
  /// zeros, and only a left operand has those.
  using Take = std::function<void(const Block&, int64, int64)>;

  StridedArray array;  ///< Its leading axes are the batch's.
  int64 length = 1;
  int64 pitch = 0;  ///< In bytes, from one row to the next,
  int64 step = 0;   ///< and along the depth.
  /// If set, those strides hold only within blocks, and this covers any rectangle with them.
  std::function<void(const std::byte* origin, Span rows, Span depths, const Take&)> cut = {};
  /// If set, `array` holds codes, and the strides are those of the floats that `decode` writes.
  std::optional<Scales> scales = {};
  /// With several taps, a row is stored as (bundle, taps) matrices, and its depth runs over their
  /// transposes. So NCHW filters are read with their channels fastest. Only a right operand may.
  int64 bundle = 1;
  int64 taps = 1;

  [[nodiscard]] DType dtype() const { return scales ? DType::float32 : array.dtype; }
  [[nodiscard]] int64 size() const { return size_of(dtype()); }
  /// Whether it can be read where it lies.
  [[nodiscard]] bool is_plain() const {
    return !cut && !scales && taps == 1 && array.start_alignment() >= size();
  }

  [[nodiscard]] Block block(const std::byte* origin, Span rows, Span depths) const {
    return {origin + (rows.begin * pitch + depths.begin * step), rows.size(), depths.size(), pitch,
            step};
  }

  void decode(const Bindings& bindings, const Routines& routines, Span rows, Span depths,
              float* out, int64 out_pitch) const;

  template <class F>
  void for_blocks(const std::byte* origin, Span rows, Span depths, const F& take) const {
    cut ? cut(origin, rows, depths, std::cref(take)) : take(block(origin, rows, depths), 0, 0);
  }

  /// The same for whole bundles. Each block is (taps, bundle), and its rows belong end to end.
  template <class F>
  void for_bundles(const std::byte* origin, Span rows, Span depths, const F& take) const {
    const Block all = block(origin, rows, depths);
    for (int64 row = 0; row < all.rows; ++row) {
      for (int64 depth = 0; depth < all.columns; depth += bundle * taps)
        take(Block{all.at(row, depth), taps, bundle, step, taps * step}, row, depth);
    }
  }

  /// Cuts along the depth must fall on multiples of this, which is `usual` if any would do.
  [[nodiscard]] int64 depth_unit(int64 usual) const { return taps > 1 ? bundle * taps : usual; }
};

/// For each index of the batch, left * right^T.
struct Matrices {
  Matrix left;
  Matrix right;
  Dims batch;
  int64 batches = 1;
  int64 depth = 1;
  bool swapped = false;  ///< Whether `left` gives the box's columns, and `right` its rows.
  /// They are the batch's axis, though `batches` is 1: together they do one product's work.
  std::optional<Groups> groups = {};

  /// Each group's span, and then the rest of the axis that they cut.
  [[nodiscard]] std::vector<Span> spans_of_groups(const Bindings& bindings) const;
};

/// `along` and `deep` are the axes of its length and of K.
Matrix matrix_of(const StridedArray& array, int along, int deep);
/// Of (length, K) codes. The values are rounded to the scales' dtype.
Matrix decoded_matrix(const StridedArray& codes, const Scales& scales);
Matrices matrices_of(const Matmul& matmul);

}  // namespace tilery::detail::evaluator
