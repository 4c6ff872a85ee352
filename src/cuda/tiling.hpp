// Tiling: a schedule and its sizes. All but `parts` are compiled in, and come in few classes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cuda/machine.hpp"
#include "cuda/matrix.hpp"
#include "cuda/passes.hpp"

namespace tilery::detail::emitter {

/// A grid's limit along y. More rows of tiles go on along z.
inline constexpr std::int64_t most_grid_rows = 65535;

/// A persistent block keeps its sums and two tiles in registers, so few threads fit a
/// multiprocessor.
inline constexpr int persistent_threads = 512;

/// Of a reduction's partial result, with padding.
inline constexpr int most_state_bytes = 16;

struct Tiling {
  enum class Kind : std::uint8_t { pointwise, held, streamed, split, persistent };

  Kind kind = Kind::pointwise;
  int rows = 1;  ///< The tile's shape.
  int cols = 1;
  int threads = 128;
  int cluster = 1;
  int vector = 1;
  int width = 1;         ///< A block's threads along the columns.
  bool shifted = false;  ///< Tiles cover only the whole, aligned vectors of a row.
  bool generic = false;  ///< For work too small to gain from a kernel of its own: see `matrix_of`.
  int resident =
      0;  ///< The blocks that must fit a multiprocessor, or 0 to let the compiler choose.
  std::int64_t parts =
      1;  ///< The blocks that share the reduced axis if split, or the rows if persistent.
  bool batched = false;  ///< It is a member of a batch: see batch.hpp.

  /// Whether a block loads a tile once for all that it does with it.
  [[nodiscard]] bool holds() const { return kind != Kind::streamed && kind != Kind::split; }
  [[nodiscard]] int extent(int axis) const { return axis == 0 ? rows : cols; }
  [[nodiscard]] int values_per_thread() const { return rows * cols / (threads * cluster); }
  /// The tiles that cover an axis of the matrix.
  [[nodiscard]] std::int64_t tiles(const Matrix& matrix, int axis) const;
  [[nodiscard]] std::string configuration() const;

  friend bool operator==(const Tiling&, const Tiling&) = default;
};

std::string schedule_name(const Tiling& tiling, const Matrix& matrix, const Passes& passes);

/// Best guess first.
std::vector<Tiling> tilings_for(const Program& program, const Matrix& matrix, const Passes& passes,
                                const Machine& machine);

/// For a flat pointwise program.
std::optional<Tiling> batched_tiling(const Program& program, const Matrix& matrix);

}  // namespace tilery::detail::emitter
