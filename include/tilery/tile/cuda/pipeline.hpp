// Runs a kernel that has pipelined arguments. Its body is instantiated twice. In an extra warpgroup
// of producers, a load of a pipelined partition starts a copy into a ring; in the consumers, the
// same load waits for that copy. The producers so run ahead by as many tiles as a ring has slots.
#pragma once

#include <tilery/tile/block.hpp>
#include <tilery/tile/cuda/idle.hpp>
#include <tilery/tile/cuda/staged.hpp>
#include <tilery/tile/cuda/thread_copy.hpp>

namespace tilery::detail {

/// A pipelined partition as a kernel's parameter.
template <class V, class S>
struct Streamed {
  TensorMap map;
  Partition<V, S> tiles;
};

template <class Arg>
inline constexpr int slot_bytes = 0;
template <class V, class S>
inline constexpr int slot_bytes<Streamed<V, S>> =
    Stage<typename V::value_type, S>::panels().slot_bytes();

/// A pipelined partition as the kernel's body sees it.
template <class Team, class V, class S>
struct Feed : Partition<V, S> {
  using T = typename V::value_type;
  using Stored = Stage<T, S>;

  Ring* ring_;

  TILERY_KERNEL auto next_(const Coordinate<V::rank>& index) const {
    const Window<V, S, true> window(this->view_, index);
    if constexpr (is_same<Team, Idle>) {
      produce_(window);
      Tile<T, S, Idle, Grain<1, 1>> nothing;
      nothing.valid_ = window.valid;
      return nothing;
    } else {
      const int slot = ring_->acquire();
      return Staged<T, S, Team>(address_(slot), window.valid, ring_, slot);
    }
  }

  TILERY_KERNEL uint8* address_(int slot) const {
    return ring_->slots + slot * Stored::panels().slot_bytes();
  }

  TILERY_KERNEL void produce_(const Window<V, S, true>& window) const {
    const int thread = static_cast<int>(gpu::thread_index() % producer_threads);
    if (ring_->by_engine() && thread != 0) return;
    uint8* const slot = address_(ring_->slot);
    uint64* const full = ring_->full(ring_->slot);
    gpu::await(ring_->empty(ring_->slot), ring_->lap ^ 1);
    ring_->advance();
    if constexpr (gpu::has_copy_engine && V::rank <= 5) {
      if (ring_->by_engine()) return copy_by_engine_(window, slot, full);
    }
    copy_by_threads<T, S>(window, slot, thread, full);
  }

  TILERY_KERNEL void copy_by_engine_(const Window<V, S, true>& window, uint8* slot,
                                     uint64* full) const {
    constexpr Panels panels = Stored::panels();
    Array<int, 5> at{};
    TILERY_UNROLL
    for (int d = 0; d < V::rank; ++d) at[d] = static_cast<int>(window.origin[V::rank - 1 - d]);
    // An index far outside could wrap to one inside. The engine writes zeros for rows before 0.
    if (window.valid[0].size() == 0 || window.valid[1].size() == 0) at = {{0, -Stored::rows}};
    gpu::expect_bytes(full, panels.bytes());
    TILERY_UNROLL
    for (int done = 0; done < panels.bytes(); done += panels.panel_bytes()) {
      gpu::copy_box<V::rank>(slot + done, ring_->map, at, full);
      at[0] += panels.width() / sizeof(T);
    }
  }
};

template <class Team, class Arg>
TILERY_KERNEL const Arg& fed(const Arg& arg, Ring& /*ring*/) {
  return arg;
}
template <class Team, class V, class S>
TILERY_KERNEL Feed<Team, V, S> fed(const Streamed<V, S>& arg, Ring& ring) {
  return {arg.tiles, &ring};
}

template <class Team, class Kernel, class... Args, int... Is>
TILERY_KERNEL void run_pipeline(Sequence<Is...> /*positions*/, const Kernel& kernel,
                                const Args&... args) {
  constexpr int barriers_per_ring = 2 * max_stages;
  static_assert(((slot_bytes<Args> > 0) + ...) * barriers_per_ring * sizeof(uint64) <=
                    pipeline_overhead - panel_alignment,
                "a kernel can have at most 4 pipelined arguments");
  static_assert(Team::cluster == 1 && Team::threads % warpgroup_size == 0 && Team::threads <= 512,
                "a pipelined kernel has 128, 256, 384 or 512 threads, and no cluster");
  constexpr uint32 stage_bytes = (slot_bytes<Args> + ...);
  const int stages =
      static_cast<int>((gpu::dynamic_shared_bytes() - pipeline_overhead) / stage_bytes);
  uint8* slots = gpu::dynamic_shared();
  slots += (0 - gpu::shared_address(slots)) % panel_alignment;
  auto* barriers = reinterpret_cast<uint64*>(slots + stages * stage_bytes);

  Array<Ring, sizeof...(Args)> rings{};
  bool threads_copy = false;
  const auto open = [&]<class Arg>(Ring& ring, const Arg& arg) {
    if constexpr (slot_bytes<Arg> > 0) {
      ring = {&arg.map, slots, barriers, stages};
      slots += stages * slot_bytes<Arg>;
      barriers += barriers_per_ring;
      threads_copy = threads_copy || !ring.by_engine();
      if (const int slot = static_cast<int>(gpu::thread_index()); slot < stages) {
        gpu::init_barrier(ring.full(slot), ring.by_engine() ? 1 : producer_threads);
        gpu::init_barrier(ring.empty(slot), Team::threads);
      }
    }
  };
  (open(rings[Is], args), ...);
  gpu::fence_async();
  gpu::block_barrier();

  // A block starts with equal shares of the 512 registers that a lane of each warpgroup can have.
  constexpr int groups = Team::threads / warpgroup_size;
  constexpr int few = groups == 2 ? 40 : 32;
  constexpr int many = (512 / (groups + 1) / 8 * 8 * (groups + 1) - few) / groups / 8 * 8;
  if (gpu::thread_index() >= Team::threads) {
    if constexpr (groups > 1) gpu::set_registers<few, false>();
    if (threads_copy || gpu::thread_index() == Team::threads) {
      kernel(Block<IdleContext>({}), fed<Idle>(args, rings[Is])...);
    }
  } else {
    if constexpr (groups > 1) gpu::set_registers<many, true>();
    Accesses accesses;
    kernel(Block<GpuContext<Team>>({&accesses}), fed<Team>(args, rings[Is])...);
  }
}

}  // namespace tilery::detail
