// WordOperands: a task's two operands, packed for a dot unit in the thread's scratch memory.
#pragma once

#include <cstring>

#include "cpu/threads.hpp"
#include "families/matmul/cpu/blocking.hpp"

namespace tilery::detail::evaluator {

class WordOperands {
 public:
  WordOperands(const Blocking& blocking, Arena& arena)
      : unit_(blocking.unit),
        left_(blocking.matrices.left),
        right_(blocking.matrices.right),
        // With an odd number of lines, rows fall in different sets of the cache.
        pitch_(packed_row_bytes(blocking.depth * left_.size()) | line_bytes),
        rows_at_(arena.take<std::byte>(blocking.strip * pitch_)),
        panels_at_(arena.take<std::byte>(blocking.columns / words_in_line *
                                         panel_bytes(blocking.depth * left_.size()))),
        gathers_right_(right_.cut || right_.taps > 1),
        gathered_at_(arena.take<std::byte>(gathers_right_ ? blocking.columns * pitch_ : 0)) {}

  Strided<const float> pack_left(std::byte* scratch, const std::byte* origin, Span rows,
                                 Span depths) const {
    std::byte* const out = scratch + rows_at_;
    gather(left_, origin, rows, depths, out);
    unit_->seal(out, rows.size(), depths.size(), pitch_);
    return {reinterpret_cast<const float*>(out), pitch_ / int64{sizeof(float)}};
  }

  const void* pack_right(std::byte* scratch, const std::byte* origin, Span columns,
                         Span depths) const {
    if (gathers_right_) gather(right_, origin, columns, depths, scratch + gathered_at_);
    const Block gathered{scratch + gathered_at_, columns.size(), depths.size(), pitch_,
                         right_.size()};
    unit_->pack_panels(gathers_right_ ? gathered : right_.block(origin, columns, depths),
                       scratch + panels_at_);
    return scratch + panels_at_;
  }

 private:
  void gather(const Matrix& matrix, const std::byte* origin, Span rows, Span depths,
              std::byte* out) const {
    const int64 size = matrix.size();
    const int64 pitch = matrix.taps > 1 ? matrix.bundle * size : pitch_;
    const auto copy = [&](const Block& block, int64 row, int64 depth) {
      std::byte* const first = out + (row * pitch_ + depth * size);
      if (block.data != nullptr) return unit_->copy(block, first, pitch);
      for (int64 i = 0; i < block.rows; ++i)
        std::memset(first + i * pitch, 0, block.columns * size);
    };
    matrix.taps > 1 ? matrix.for_bundles(origin, rows, depths, copy)
                    : matrix.for_blocks(origin, rows, depths, copy);
  }

  const DotUnit* unit_;
  Matrix left_;
  Matrix right_;
  int64 pitch_;
  int64 rows_at_;
  int64 panels_at_;
  bool gathers_right_;
  int64 gathered_at_;
};

}  // namespace tilery::detail::evaluator
