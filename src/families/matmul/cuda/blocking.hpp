// Blocking: the tile of a matrix product, and how its work is shared out.
#pragma once

#include <string>
#include <vector>

#include "cuda/pipeline.hpp"
#include "families/matmul/cuda/gemm.hpp"

namespace tilery::detail::emitter {

struct Blocking {
  int rows = 0;
  int columns = 0;
  int threads = 0;         ///< The consumers.
  bool ping_pong = false;  ///< Whether each of two warpgroups has tiles of its own.
  int depth = 0;
  bool multicast = false;  ///< Of the right operand, to two blocks.
  std::int64_t parts = 1;  ///< Of K. Several leave sums in the workspace, for another kernel.
  bool in_pieces = false;  ///< Whether the epilogue takes a piece of the tile at a time.
  double cycles = 0;       ///< An estimate, good only for ranking.

  /// Those that share a tile.
  [[nodiscard]] int team() const { return ping_pong ? threads / 2 : threads; }
  /// What the epilogue takes at once. A piece is one of TMA's boxes for each warp.
  [[nodiscard]] int epilogue_rows() const { return in_pieces ? team() / 2 : rows; }
  [[nodiscard]] int epilogue_columns() const { return in_pieces ? 64 : columns; }
  [[nodiscard]] std::string configuration() const;
};

/// What one more kernel costs, and what so much traffic with memory does.
inline constexpr double launch_cycles = 4000;
double memory_cycles(double bytes, const Machine& machine);

/// Best guess first. Parts may take `room` bytes.
std::vector<Blocking> blockings_for(const Program& program, const Gemm& gemm,
                                    const Machine& machine, std::int64_t room);

/// Whether the program only adds the product to a float32 matrix in place, and TMA can do that. No
/// thread then has to hold what the matrix had.
bool adds_by_tma(const Program& program, const Gemm& gemm, const Machine& machine);

/// Whether a tile of this operand may hold anything in the rows or columns that the product lacks.
/// They reach only results that are not stored. Only the small tiles of thin products do so.
bool skips_missing_rows(const Gemm& gemm, const GemmOperand& x, const Blocking& tile);

/// Whether wgmma serves. It transposes only 16-bit elements, so any others must lie along K. It
/// would cut floats to TF32 rather than round them, so TMA must read those.
bool by_warpgroups(const Gemm& gemm, const Machine& machine);

}  // namespace tilery::detail::emitter
