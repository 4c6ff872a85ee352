// Tiling: how a program's box of indices is cut into tiles, and the tiles shared among threads.
// None of it depends on the number of threads, so neither do the results.
#pragma once

#include <string>
#include <vector>

#include "cpu/side.hpp"
#include "plan/program.hpp"

namespace tilery::detail::evaluator {

enum class Traversal : uint8 {
  pointwise,  ///< Tiles are independent. `reduced` is then just the faster axes.
  held,       ///< A tile holds whole rows, so each step is computed once.
  streamed,   ///< One pass over the row for each round of reductions, recomputing what it needs.
  split,      ///< Likewise, with each row in parts that threads take, and states merged in order.
};

/// The sides of the tile along which a value varies. It is computed and kept along those alone, so
/// one that varies only between lines is itself a single line.
using Form = unsigned;
inline constexpr Form uniform = 0;
inline constexpr Form by_width = 1;
inline constexpr Form by_line = 2;
inline constexpr Form full = by_width | by_line;

struct Tiling {
  Traversal traversal;
  bool columns;  ///< Whether the tile's width is `parallel`, so that each row runs down its lines.
  Side parallel;
  Side reduced;
  int64 parts = 1;
  bool ragged = false;  ///< Whether any tile may be narrower than its side says.

  [[nodiscard]] const Side& lines() const { return columns ? reduced : parallel; }
  [[nodiscard]] const Side& width() const { return columns ? parallel : reduced; }

  [[nodiscard]] Form form_of(int operand) const {
    return (width().moves(operand) ? by_width : uniform) |
           (lines().moves(operand) ? by_line : uniform);
  }
  /// Of a value that each row has one of,
  [[nodiscard]] Form row_form() const { return columns ? by_width : by_line; }
  /// and of one that all rows share.
  [[nodiscard]] Form position_form() const { return full ^ row_form(); }
};

/// Best guess first.
std::vector<Tiling> list_tilings(const Program& program);

std::string schedule_name(const Tiling& tiling, const Program& program);

/// For each step, the number of passes over a row that must end before it can start. A scan needs
/// one of its own only when rows are split.
std::vector<int> levels_of(const Program& program, bool split);

}  // namespace tilery::detail::evaluator
