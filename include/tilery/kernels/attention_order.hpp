// The tile scheduler of attention, forward and backward. A block holds a tile of rows, which are
// queries or keys, and streams the tiles of the other kind past it as columns.
#pragma once

#include <tilery/tile.hpp>

#include <tilery/kernels/tile_order.hpp>

namespace tilery::kernels {

namespace ty = tilery;

/// Stands for a part of a kernel that a call does not have.
struct Absent {};

template <class T>
inline constexpr bool is_given = true;
template <>
inline constexpr bool is_given<Absent> = false;

/// One tile of rows, and which part of its columns to take.
struct Assignment {
  uint32 batch;
  uint32 head;
  uint32 tile;
  uint32 part;
};

/// Calls f(assignment) for each of a block's. The tiles of a head go last, first, last but one and
/// so on: under a causal mask every two then take equally long, and few heads are in the L2 at
/// once.
struct AttentionOrder {
  int64 count;  ///< Of all parts of all tiles. It is under 2^31.
  FastDivisor heads;
  FastDivisor tiles;
  FastDivisor parts;
  FastDivisor group;  ///< How many heads of queries share their keys.
  int64 paired;       ///< 1 if a block takes two assignments at a time, and otherwise 0.

  TILERY_KERNEL void operator()(const auto& block, const auto& f) const {
    const auto pair = static_cast<uint32>(paired);
    TILERY_NO_UNROLL
    for (auto number = static_cast<uint32>(block.id(0)) << pair; number < count;) {
      uint32 batch = number;
      const uint32 part = take_digit(batch, parts);
      const uint32 turn = take_digit(batch, tiles);
      const uint32 head = take_digit(batch, heads);
      const auto last = static_cast<uint32>(tiles.value()) - 1;
      f(Assignment{batch, head, turn % 2 == 0 ? last - turn / 2 : turn / 2, part});
      if ((++number & pair) == 0) number += static_cast<uint32>(block.count(0) - 1) << pair;
    }
  }
};

/// One tile of columns.
struct Stop {
  int start;
  bool partial;  ///< Whether a stored mask has anything to say of it.
};

/// The values that a view of (batch, heads, rows, n) has for a tile's rows, lying where it does.
template <class Tile>
TILERY_KERNEL auto load_for_rows(const auto& block, const auto& view, const Tile& tile,
                                 const Assignment& at, int column = 0) {
  return block.load(view, ty::like(tile, ty::Shape<Tile::extent(0), 1>{}), at.batch, at.head,
                    at.tile, column, ty::outside(0));
}

}  // namespace tilery::kernels
