// Ring: the slots of shared memory through which one pipelined partition's tiles pass. Each slot
// has two barriers: `full` from producers to consumers, and `empty` back.
#pragma once

#include <tilery/core/error.hpp>
#include <tilery/tile/cuda/async.hpp>
#include <tilery/tile/cuda/intrinsics.hpp>
#include <tilery/tile/cuda/spread.hpp>
#include <tilery/tile/cuda/tensor_map.hpp>

namespace tilery::detail {

inline constexpr int producer_threads = warpgroup_size;

/// Every thread has its own copy, and all go round in step.
struct Ring {
  const TensorMap* map = nullptr;
  uint8* slots = nullptr;
  uint64* barriers = nullptr;
  int stages = 0;
  int slot = 0;
  uint32 lap = 0;   ///< Its parity.
  uint32 held = 0;  ///< One bit for each slot whose tile the kernel still has.
  bool read_by_threads = false;

  TILERY_KERNEL bool by_engine() const { return gpu::has_copy_engine && map->usable; }
  TILERY_KERNEL uint64* full(int which) const { return barriers + which; }
  TILERY_KERNEL uint64* empty(int which) const { return barriers + max_stages + which; }

  TILERY_KERNEL void advance() {
    if (++slot == stages) {
      slot = 0;
      lap ^= 1;
    }
  }

  /// For consumers: waits for the next tile, and returns its slot.
  TILERY_KERNEL int acquire() {
    const int next = slot;
    require((held >> next & 1) == 0,
            "a kernel keeps a pipelined tile while its pipeline needs the slot: let it go out of "
            "scope, copy it with ty::cast, or launch with more ty::stages");
    held |= 1U << next;
    gpu::await(full(next), lap);
    advance();
    return next;
  }

  /// Every consumer counts. When only matrix units have read the slot, which a warp waits for as
  /// one, a single lane can speak for its warp.
  TILERY_KERNEL void release(int which) {
    held &= ~(1U << which);
    if (read_by_threads || !gpu::has_copy_engine) {
      gpu::fence_async();
      gpu::arrive(empty(which));
    } else if (gpu::thread_index() % warp_size == 0) {
      gpu::arrive_for_warp(empty(which));
    }
  }
};

}  // namespace tilery::detail
