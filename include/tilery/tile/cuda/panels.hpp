// How a pipelined tile lies in shared memory: the one form that both the copy engine and the matrix
// units know. Its columns are cut into panels of up to 128 bytes, each row-major and swizzled.
#pragma once

#include <tilery/core/arithmetic.hpp>
#include <tilery/core/config.hpp>

namespace tilery::detail {

/// The swizzle repeats at this many bytes, so every buffer starts at a multiple of it.
inline constexpr int panel_alignment = 1024;

struct Panels {
  int rows;
  int row_bytes;

  TILERY_KERNEL constexpr int width() const { return least(row_bytes, 128); }
  TILERY_KERNEL constexpr int panel_bytes() const { return rows * width(); }
  TILERY_KERNEL constexpr int bytes() const { return rows * row_bytes; }
  TILERY_KERNEL constexpr int slot_bytes() const { return round_up(bytes(), panel_alignment); }

  /// The address that the hardware is given, and swizzles itself.
  TILERY_KERNEL constexpr uint32 unswizzled(uint32 row, uint32 byte) const {
    return byte / width() * panel_bytes() + row * width() + byte % width();
  }
};

/// A pipeline's dynamic shared memory is room to align, its barriers, and then its stages.
inline constexpr int pipeline_overhead = panel_alignment + 512;
inline constexpr int max_stages = 8;
inline constexpr int default_stages = 4;

/// The dynamic shared memory for as many of the `wanted` stages as fit in `available`, or 0.
TILERY_KERNEL constexpr int pipeline_bytes(int stage_bytes, int wanted, int available) {
  const int stages = least(wanted, (available - pipeline_overhead) / stage_bytes);
  return stages > 0 ? pipeline_overhead + stages * stage_bytes : 0;
}

}  // namespace tilery::detail
