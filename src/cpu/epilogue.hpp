// Epilogue: runs a program's steps on a finished block of its product, and stores the outputs.
//
// It sees the box as a matrix: the last axis is the columns, and all others together the rows.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "cpu/matrix_routines.hpp"
#include "cpu/script.hpp"
#include "cpu/span.hpp"
#include "plan/launch.hpp"

namespace tilery::detail::evaluator {

/// The box's rows as nested axes, merged wherever all of a program's operands allow, and its
/// columns. The last of the rows' axes is the one that tiles run along.
struct OutputAxes {
  explicit OutputAxes(const Program& program);

  /// Whether the first output's neighbours in memory are in a column, not in a row.
  [[nodiscard]] bool is_column_major() const;

  Axes rows;
  Axis columns;
  int first_output;
};

class Epilogue {
 public:
  /// The largest block that will be given, and its strides in elements.
  struct Source {
    int64 rows = 1;
    int64 columns = 1;
    int64 pitch = 0;
    int64 step = 0;
  };

  Epilogue(const Program& program, const Routines& routines, const Source& source,
           std::string* listing = nullptr);

  [[nodiscard]] int64 scratch_bytes() const;

  /// `block` points at the product's element (rows.begin, columns.begin).
  void run(const Bindings& bindings, std::byte* scratch, void* block, Span rows,
           Span columns) const;

  /// Where the first output has that element.
  [[nodiscard]] std::byte* address(const Bindings& bindings, int64 row, int64 column) const;
  /// Its memory under a block, for prefetching.
  [[nodiscard]] simd::Upcoming upcoming(const Bindings& bindings, Span rows, Span columns) const;

 private:
  [[nodiscard]] std::byte* locate(const Bindings& bindings, int operand, int64 row,
                                  int64 column) const;

  OutputAxes axes_;
  std::vector<Origin> origins_;
  Source source_;  ///< With a tile's extents, and strides in bytes.
  bool column_major_;
  int64 output_size_;
  Script script_;
};

}  // namespace tilery::detail::evaluator
