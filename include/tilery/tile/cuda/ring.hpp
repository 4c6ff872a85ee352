// Ring: the slots of shared memory through which one pipelined partition's tiles pass. Each slot
// has two barriers: `full` from producers to consumers, and `empty` back.
#pragma once

#include <tilery/core/error.hpp>
#include <tilery/tile/cuda/async.hpp>
#include <tilery/tile/cuda/panels.hpp>
#include <tilery/tile/cuda/spread.hpp>

namespace tilery::detail {

inline constexpr int producer_threads = warpgroup_size;
/// The rings that TMA fills are dealt out to these warps in turn.
inline constexpr int producer_warps = producer_threads / warp_size;

/// What a variable has to do with the slot that its tile lies in.
enum class Hold : uint8 { none, first, copy };

/// Every thread has its own copy of a ring, and all step through the slots in the same order.
struct Ring {
  uint8* slots = nullptr;
  uint64* barriers = nullptr;  ///< The `full` ones, and from `most_stages` on the `empty` ones.
  int most_stages = 0;
  int stages = 0;
  bool by_tma = false;
  /// With multicast, each block of a pair fills half of each slot in both blocks, and so waits for
  /// the consumers of both.
  bool paired = false;
  bool served_here = false;  ///< Whether this warp is the one producer that starts the TMA loads.
  /// False for a kernel that vouches for its slots.
  bool checked = true;
  int slot = 0;
  uint32 lap = 0;             ///< The parity of the times that `slot` has gone round.
  uint32 held = 0;            ///< One bit for each slot whose tile the kernel still has.
  int copies = 0;             ///< How many more variables there are than tiles that they hold.
  uint64 copies_by_slot = 0;  ///< The same count for each slot, in a byte each.
  uint32 orphans = 0;         ///< One bit for each slot that only copies still hold.
  bool read_by_threads = false;
  bool early = false;  ///< Whether it may be filled before the previous kernel has finished.
  uint32 history = 0;  ///< A hash of the places that a paired producer has copied from.

  TILERY_KERNEL uint64* full(int which) const { return barriers + which; }
  TILERY_KERNEL uint64* empty(int which) const { return barriers + most_stages + which; }

  TILERY_KERNEL void advance() {
    if (++slot == stages) {
      slot = 0;
      lap ^= 1;
    }
  }

  /// For consumers: passes over tiles that another team takes.
  TILERY_KERNEL void skip(uint32 tiles) {
    const uint32 place = slot + tiles;
    slot = static_cast<int>(place % stages);
    lap ^= place / stages % 2;
  }

  /// For producers: waits until the next slot is free, and returns it.
  TILERY_KERNEL int reserve() {
    const int next = slot;
    gpu::await<true>(empty(next), lap ^ 1);
    advance();
    return next;
  }

  /// For consumers: waits for the next tile, and returns its slot.
  TILERY_KERNEL int acquire() {
    const int next = slot;
    require_free_stage(!checked || (held >> next & 1) == 0);
    held |= 1U << next;
    gpu::await(full(next), lap);
    if (!by_tma) gpu::fence_async();
    advance();
    return next;
  }

  /// One more variable holds the tile in this slot.
  TILERY_KERNEL void retain(int which) {
    ++copies;
    copies_by_slot += uint64{1} << 8 * which;
  }

  /// One variable fewer holds the tile in this slot, and the last one hands the slot back. Where
  /// each copy ends before the tile that it was made from, the compiler sees that `copies` is 0
  /// whenever that ends, and so that there are no orphans, and drops the counts.
  TILERY_KERNEL void release(int which, Hold hold) {
    const uint32 bit = 1U << which;
    if (hold == Hold::copy) {
      --copies;
      copies_by_slot -= uint64{1} << 8 * which;
      if ((orphans & bit) == 0) return;
    }
    if (copies != 0 && (copies_by_slot >> 8 * which & 0xff) != 0) {
      orphans |= bit;
    } else {
      orphans &= ~bit;
      hand_back(which);
    }
  }

  /// The barrier expects every consumer thread, but from sm_90 on a single lane can speak for its
  /// warp. The warp has waited as one for the tensor cores, and must meet after reads of its own.
  TILERY_KERNEL void hand_back(int which) {
    held &= ~(1U << which);
    const uint32 lane = gpu::thread_index() % warp_size;
    // Between threads' reads and writes, racecheck trusts only each reader's own arrival.
    if (!gpu::has_tma || (read_by_threads && !by_tma && !paired)) return gpu::arrive(empty(which));
    if (read_by_threads) {
      if (by_tma) gpu::fence_async();
      gpu::warp_barrier();
    }
    if (paired) {
      gpu::arrive_in_block(lane < 2, empty(which), lane % 2, warp_size);
    } else {
      gpu::arrive_for_warp(lane == 0, empty(which));
    }
  }
};

}  // namespace tilery::detail
