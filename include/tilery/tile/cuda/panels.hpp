// How a pipelined tile lies in shared memory: the one form that both TMA and the tensor
// cores know. Its columns are cut into panels of up to 128 bytes, each row-major and swizzled.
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

// A pipeline's dynamic shared memory is its epilogue staging buffer, which only sm_90 has, its
// stages and then its barriers. The epilogue staging buffer is all that four stages of a 128x256x64
// product leave.
inline constexpr int epilogue_bytes = 34 * 1024;
inline constexpr int barrier_bytes = 1024;
inline constexpr int max_stages = 8;
inline constexpr int default_stages = 4;
/// The barriers of this many inputs fit in `barrier_bytes` with the default number of stages.
inline constexpr int max_pipelined_inputs = 15;

/// The most stages whose barriers fit: each input has two of 8 bytes for a stage, and the last 16
/// bytes are for a multicast pair to compare what they have loaded.
TILERY_KERNEL constexpr int max_stages_for(int inputs) {
  return least((barrier_bytes - 16) / (16 * inputs), max_stages);
}
static_assert(max_stages_for(max_pipelined_inputs) == default_stages);

TILERY_KERNEL constexpr int pipeline_overhead(bool epilogue) {
  return (epilogue ? epilogue_bytes : 0) + barrier_bytes;
}

/// The dynamic shared memory for as many of the `wanted` stages as fit in `available`, or 0.
TILERY_KERNEL constexpr int pipeline_bytes(int stage_bytes, int wanted, int available,
                                           int compute_capability = 90) {
  const int overhead = pipeline_overhead(compute_capability == 90);
  const int room = available / panel_alignment * panel_alignment - overhead;
  const int stages = least(wanted, room / stage_bytes);
  return stages > 0 ? overhead + stages * stage_bytes : 0;
}

}  // namespace tilery::detail
