// The back end on which a pipeline's producers run the kernel: its tiles hold nothing and its
// operations do nothing, so that only the kernel's control flow and its pipelined loads are left.
#pragma once

#include <tilery/tile/cuda/context.hpp>

namespace tilery::detail {

struct Idle : UniformStorage<Idle> {
  static constexpr bool pipelined = true;
  static constexpr int cluster = 1;

  template <class T, class S>
  struct Values {
    TILERY_KERNEL T operator[](int /*i*/) const { return {}; }
  };
};

#define TILERY_DETAIL_NOTHING(primitive) \
  template <class... Args>               \
  TILERY_KERNEL void primitive(Idle /*storage*/, const Args&... /*args*/) {}
TILERY_DETAIL_NOTHING(cast_values)
TILERY_DETAIL_NOTHING(fence_values)
TILERY_DETAIL_NOTHING(fill_values)
TILERY_DETAIL_NOTHING(fold_values)
TILERY_DETAIL_NOTHING(generate_values)
TILERY_DETAIL_NOTHING(interleave_values)
TILERY_DETAIL_NOTHING(join_values)
TILERY_DETAIL_NOTHING(load_values)
TILERY_DETAIL_NOTHING(map_values)
TILERY_DETAIL_NOTHING(multiply_values)
TILERY_DETAIL_NOTHING(rearrange_values)
TILERY_DETAIL_NOTHING(relabel_values)
TILERY_DETAIL_NOTHING(scan_values)
TILERY_DETAIL_NOTHING(share_values)
TILERY_DETAIL_NOTHING(sort_values)
TILERY_DETAIL_NOTHING(store_values)
TILERY_DETAIL_NOTHING(visit_values)
#undef TILERY_DETAIL_NOTHING

/// What a producer warp knows.
struct Producer {
  int rings;  ///< How many it fills that are not early, or under 0 if it helps with them all.
  bool owes_wait = false;
};

struct IdleContext : GpuContext<Idle> {
  Producer* producer;

  /// A warp that fills only early inputs need not wait until it reads a scalar.
  template <class... Early>
  TILERY_KERNEL void wait_for_previous_kernel(const Early&... early) const {
    [[maybe_unused]] const auto fills = []<class P>([[maybe_unused]] const P& tiles) {
      if constexpr (requires { tiles.ring_; }) {
        const bool first = tiles.ring_->served_here && !tiles.ring_->early;
        tiles.ring_->early = true;
        return int{first};
      } else {
        return 0;
      }
    };
    producer->rings -= (0 + ... + fills(early));
    producer->owes_wait = producer->rings == 0;
    if (!producer->owes_wait) gpu::follow_previous_kernel();
  }
  template <class... Args>
  TILERY_KERNEL void fetch(const Args&... /*args*/) const {
    if (producer->owes_wait) gpu::follow_previous_kernel();
    producer->owes_wait = false;
  }

  TILERY_KERNEL static void write(const char* /*line*/) {}
  TILERY_KERNEL static void fence() {}
  TILERY_KERNEL static void before_read() {}
  template <class... Window>
  TILERY_KERNEL static void before_write(const Window&... /*window*/) {}
};

}  // namespace tilery::detail
