// How a pipelined tile lies in shared memory: the one form that both TMA and the tensor
// cores know. Its columns are cut into panels of up to 128 bytes, each row-major and swizzled.
#pragma once

#include <tilery/core/arithmetic.hpp>
#include <tilery/core/config.hpp>
#include <tilery/core/error.hpp>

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

/// Added to the size of the dynamic shared memory, this tells a kernel on sm_90 that it has been
/// given no epilogue staging buffer.
inline constexpr int no_staging_flag = 16;

TILERY_KERNEL constexpr int launch_overhead(int compute_capability, bool staging) {
  return compute_capability == 90 && !staging ? barrier_bytes + no_staging_flag
                                              : pipeline_overhead(compute_capability == 90);
}

TILERY_KERNEL void require_free_stage(bool free) {
  require(free,
          "a kernel keeps a pipelined tile while its pipeline needs the slot: let it go out of "
          "scope, copy it with ty::cast, or launch with more ty::stages");
}

/// What one pipelined input needs of shared memory.
struct Demand {
  int slot_bytes = 0;
  int stages = 0;  ///< 0 if it has as many as the launch gives.
};

/// What all of a kernel's need: for each stage that the launch gives, and for their own stages.
struct Demands {
  int inputs = 0;
  int stage_bytes = 0;
  int fixed_bytes = 0;
  int most_own_stages = 0;

  TILERY_KERNEL constexpr Demands operator+(Demand one) const {
    return {inputs + (one.slot_bytes > 0 ? 1 : 0),
            stage_bytes + (one.stages == 0 ? one.slot_bytes : 0),
            fixed_bytes + one.stages * one.slot_bytes, greatest(most_own_stages, one.stages)};
  }
};

/// How many of the `wanted` stages fit in `available` bytes of dynamic shared memory.
TILERY_KERNEL constexpr int fitting_stages(Demands demands, int wanted, int available,
                                           int compute_capability, bool staging = true) {
  const int room = available / panel_alignment * panel_alignment -
                   launch_overhead(compute_capability, staging) - demands.fixed_bytes;
  if (room < 0) return 0;
  return least(least(wanted, max_stages_for(demands.inputs)),
               demands.stage_bytes > 0 ? room / demands.stage_bytes : wanted);
}

/// The dynamic shared memory for that many stages, or 0 if none fits.
TILERY_KERNEL constexpr int pipeline_bytes(Demands demands, int wanted, int available,
                                           int compute_capability = 90, bool staging = true) {
  const int stages = fitting_stages(demands, wanted, available, compute_capability, staging);
  if (stages == 0) return 0;
  return launch_overhead(compute_capability, staging) + demands.fixed_bytes +
         stages * demands.stage_bytes;
}

}  // namespace tilery::detail
