// Two warpgroups that share the tensor cores fall into step, and then leave them idle together.
// Taking turns to start their products keeps one's other work under the other's products.
#pragma once

#include <tilery/tile/cuda/spread.hpp>
#include <tilery/tile/cuda/wgmma_ptx.hpp>

namespace tilery::detail {

/// Nothing between `take` and `pass` may wait for the other warpgroup, or the two would hang.
template <class ThreadGroup>
class PingPongTurns {
 public:
  /// Runs once, when the kernel starts.
  TILERY_KERNEL static void open() {
    if constexpr (needed) {
      if (own() == 1) gpu::give_turn(0);
    }
  }
  TILERY_KERNEL static void take() {
    if constexpr (needed) gpu::await_turn(own());
  }
  TILERY_KERNEL static void pass() {
    if constexpr (needed) gpu::give_turn(1 - own());
  }

 private:
  static constexpr bool needed =
      gpu::has_warpgroup_mma && ThreadGroup::fenced && ThreadGroup::threads == 2 * warpgroup_size;

  TILERY_KERNEL static uint32 own() {
    return gpu::read_lane(gpu::thread_index() / warpgroup_size, 0);
  }
};

}  // namespace tilery::detail
