// Dot units: the instructions that multiply bfloat16 or int8 as they are stored. Each lane adds up
// the products of one word of each operand: two bfloat16, or four int8, neighbours along the depth.
//
// Both operands are packed in cache lines, and zeros fill the last line along the depth. A row of
// the left operand is its lines. A panel of the right one is 16 columns, with a line for each word
// of the depth. One more line ends each row and each panel: its summary.
#pragma once

#include <tilery/core/arithmetic.hpp>

#include "cpu/matrix_routines.hpp"

namespace tilery::detail::evaluator {

inline constexpr int64 line_bytes = 64;
inline constexpr int64 words_in_line = 16;

/// The bytes of a packed row and of a panel, for a depth of so many bytes.
constexpr int64 packed_row_bytes(int64 depth) { return round_up(depth, line_bytes) + line_bytes; }
constexpr int64 panel_bytes(int64 depth) {
  return round_up(depth, line_bytes) * words_in_line + line_bytes;
}

struct DotUnit {
  /// The block of sums that it holds. It may read the packed operands up to such a multiple.
  int64 rows = 0;
  int64 columns = 0;
  int64 depth_bytes = 0;  ///< So much of the block's rows stays in the first-level cache.
  double rate = 0;        ///< Products in a cycle.

  /// Copies to rows that are `pitch` bytes apart.
  void (*copy)(const Block& from, std::byte* out, int64 pitch) = nullptr;
  /// Makes packed rows of such a copy.
  void (*seal)(std::byte* first, int64 rows, int64 depth, int64 pitch) = nullptr;
  /// From (columns, depth), to panels that follow one another.
  void (*pack_panels)(const Block& from, std::byte* out) = nullptr;
  /// Here `a` counts words, and for int8 the sums are int32.
  void (*multiply)(const Product<float>&) = nullptr;
};

struct DotUnits {
  DotUnit avx512_bfloat16;
  DotUnit avx512_int8;
  DotUnit amx_bfloat16;
  DotUnit amx_int8;
};

/// The one that this processor has for the dtype within the set, or null.
const DotUnit* dot_unit_for(const InstructionSet& set, DType dtype);

}  // namespace tilery::detail::evaluator
