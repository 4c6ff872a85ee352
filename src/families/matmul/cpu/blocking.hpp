// Blocking: how a product of matrices is cut up, for the caches and for the threads.
//
// Only the cuts along the depth affect a result's bits, and they depend on the shapes alone.
#pragma once

#include <string>
#include <vector>

#include "cpu/dot_units.hpp"
#include "families/matmul/cpu/matrix.hpp"

namespace tilery::detail::evaluator {

/// How the right operand is read. The first three are routines of MatrixRoutines, and the last is a
/// DotUnit's.
enum class Method : uint8 { packed, dots, streamed, words };

struct Blocking {
  Matrices matrices;
  Method method = Method::packed;
  const DotUnit* unit = nullptr;  ///< For `words`.
  int64 parts = 1;    ///< Of the depth, which threads sum apart. They are then added in order.
  int64 depth = 1;    ///< Of one step within a part.
  int64 strip = 1;    ///< Rows of the left operand that are packed, and finished, together.
  int64 rows = 1;     ///< The most in a task,
  int64 columns = 1;  ///< and likewise.
  int64 panel = 1;    ///< Divides the columns of all tasks but the last.
  int64 band = 1;     ///< Likewise for the rows.
  /// Whether sums build up in the output itself, and no epilogue runs.
  bool is_direct = false;
  /// Whether the left operand is small enough to stay in cache, as beside a layer's weights. The
  /// right one's next block is then fetched while this one is in use.
  bool streams_right = false;
  double cycles = 0;  ///< A rough guess, for one thread.

  [[nodiscard]] int64 part_depth() const {
    return even_length(matrices.depth, parts, matrices.right.depth_unit(16));
  }
  [[nodiscard]] std::string describe() const;
};

/// Without a DotUnit, products of int8 are added in double, which is exact.
inline DType sum_type(const Program& program) {
  return program.steps[0].type == DType::float32 ? DType::float32 : DType::float64;
}

inline constexpr int64 most_parts = 32;

/// Best guess first. `unit` may be null.
std::vector<Blocking> list_blockings(const Program& program, const Matrices& matrices, int64 lanes,
                                     int64 panel_width, const DotUnit* unit);

/// A task is one block of one part of one batch.
struct Partition {
  Partition(const Blocking& blocking, int available_threads);

  int available;
  int threads;
  int64 rows = 0;
  int64 columns = 0;
};

}  // namespace tilery::detail::evaluator
