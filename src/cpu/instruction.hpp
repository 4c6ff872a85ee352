// The evaluator's machine code. A tile is `lines` runs of `width` contiguous elements, and an
// instruction applies one precompiled routine to whole tiles.
#pragma once

#include <cstddef>

#include <tilery/core/config.hpp>

#include "plan/number.hpp"

namespace tilery::detail::evaluator {

inline constexpr int most_operands = 5;

/// Indices into TileState::bases. The program's inputs, then its outputs, follow
/// `first_operand_base`.
enum : int { no_base = -1, scratch_base, partial_base, first_operand_base };

/// Where a tile's elements are: in this thread's scratch, or straight in an operand's memory.
struct Place {
  int base = no_base;
  bool splat = false;  ///< Each line has one element, which stands for all.
  int64 offset = 0;    ///< Bytes, as is `pitch`.
  int64 pitch = 0;     ///< From one line to the next; 0 repeats a line.
};

/// How one side of a tile runs through an operand, in bytes: evenly, or by a table.
struct Stride {
  int64 step = 0;
  const int64* table = nullptr;

  [[nodiscard]] int64 at(int64 i) const { return table != nullptr ? table[i] : i * step; }
};

/// Indices into TileState::extents.
enum Extent : uint8 { one, tile_width, tile_lines, tile_size };

/// The tile that a thread is working on.
struct TileState {
  std::byte** bases = nullptr;
  int64 extents[4] = {1, 1, 1, 1};
  int64 position = 0;  ///< In its row, of the tile's first element.
  const Number* scalars = nullptr;
  void* const* buffers = nullptr;
  bool has_next = false;  ///< Whether this thread is likely to take the next tile too.

  template <class T>
  [[nodiscard]] T* at(const Place& place, int64 line = 0) const {
    return reinterpret_cast<T*>(bases[place.base] + place.offset + line * place.pitch);
  }
  [[nodiscard]] int64 address(const Place& place) const {
    return reinterpret_cast<int64>(bases[place.base]);
  }
};

/// An instruction's share of an operand's next tile, which it prefetches as it goes.
struct Upcoming {
  static constexpr int64 period = 128;  ///< Elements. A longer burst would stall the loop.

  Place place;
  int64 pace = 0;  ///< Bytes in each period.
};

struct Instruction;
using Routine = void (*)(const Instruction&, const TileState&);

struct Instruction {
  Routine routine = nullptr;
  Extent lines = one;
  Extent width = one;
  Place out;
  Place in[most_operands];
  /// A reduction's or a scan's running value for each row, and where an arg reduction found it or
  /// the power of two that a product is scaled by.
  Place state;
  Place index;
  Upcoming upcoming[2];
  /// For the operand of a gather or a scatter.
  Stride between_lines;
  Stride along_width;
  /// A lookup moves by `lookup_step` bytes for each unit of an index in [begin, end). A bounded
  /// load reads only the bytes [begin, end) of the buffer that `immediate` numbers.
  int64 begin = 0;
  int64 end = 0;
  int64 lookup_step = 0;
  Number immediate = {};
};

}  // namespace tilery::detail::evaluator
