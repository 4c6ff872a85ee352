// Runs a kernel that has pipelined arguments. Its body is instantiated twice: for the consumers,
// and for an extra warpgroup of producers, which run ahead by as many tiles as a ring has slots.
#pragma once

#include <tilery/tile/block.hpp>
#include <tilery/tile/cuda/demands.hpp>
#include <tilery/tile/cuda/ping_pong.hpp>
#include <tilery/tile/cuda/pipelined_load.hpp>
#include <tilery/tile/cuda/tma_store.hpp>

namespace tilery::detail {

/// How many of the arguments before `position` are pipelined inputs.
template <class... Args>
TILERY_KERNEL constexpr int inputs_before([[maybe_unused]] int position) {
  int count = 0;
  ((count += position-- > 0 && slot_bytes<Args> > 0 ? 1 : 0), ...);
  return count;
}

template <class Arg>
inline constexpr bool is_copied_by_threads = false;
template <class V, class S, int Stages>
inline constexpr bool is_copied_by_threads<PipelinedSource<V, S, ByThreads, Stages>> = true;

template <class ThreadGroup, class Arg>
TILERY_KERNEL const Arg& bind_ring(const Arg& arg, Ring& /*ring*/) {
  return arg;
}
template <class ThreadGroup, class V, class S, class Copier, int Stages>
TILERY_KERNEL PipelinedLoad<ThreadGroup, V, S, Copier> bind_ring(
    const PipelinedSource<V, S, Copier, Stages>& arg, Ring& ring) {
  return {arg.tiles, arg.copier, &ring};
}

/// A block may not end while the other of its pair can still signal its barriers. Had the two
/// asked for different tiles, each would have got half of the other's.
template <int N>
TILERY_KERNEL void part_from_pair(const Array<Ring, N>& rings, bool producer,
                                  uint32* peer_histories) {
  uint32* const peer_history = peer_histories + gpu::thread_index() / warp_size % producer_warps;
  uint32 history = 0;
  TILERY_UNROLL
  for (const Ring& ring : rings.items) history = history * 31 + ring.history;
  if (producer)
    *static_cast<uint32*>(gpu::in_block(peer_history, ~gpu::block_index(0) % 2)) = history;
  gpu::cluster_barrier();
  require(!producer || *peer_history == history,
          "the two blocks of a pair loaded different tiles of a multicast partition");
}

/// `accesses` is null for a kernel that vouches for its accesses to memory and for its slots.
template <class ThreadGroup, class Kernel, class... Args, int... Is>
TILERY_KERNEL void run_pipeline(Sequence<Is...> /*positions*/, Accesses* accesses,
                                const Kernel& kernel, const Args&... args) {
  static_assert(TILERY_DETAIL_SM >= 80 || never<Kernel>,
                "a pipelined kernel, such as a matrix product, needs sm_80 or newer");
  constexpr Demands demands = demands_of<Args...>();
  constexpr int most_stages = max_stages_for(demands.inputs);
  static_assert(ThreadGroup::cluster == 1 && ThreadGroup::threads % warpgroup_size == 0 &&
                    ThreadGroup::threads <= 512,
                "a pipelined kernel has 128, 256, 384 or 512 threads, and no cluster");
  constexpr int consumers = ThreadGroup::teams * ThreadGroup::threads;
  constexpr uint32 stage_bytes = demands.stage_bytes;
  constexpr int fixed_bytes = demands.fixed_bytes;
  const bool declined = ThreadGroup::fenced && (gpu::dynamic_shared_bytes() & no_staging_flag) != 0;
  const int overhead = pipeline_overhead(gpu::has_epilogue_staging && !declined);
  const int given_stages = least<int>(
      (gpu::dynamic_shared_bytes() - (overhead + fixed_bytes)) / greatest(stage_bytes, 1U),
      most_stages);
  uint8* slots = gpu::dynamic_shared() + (overhead - barrier_bytes);
  require(gpu::shared_address(slots) % panel_alignment == 0, "shared memory is misaligned");
  auto* barriers = reinterpret_cast<uint64*>(slots + fixed_bytes + given_stages * stage_bytes);

  // Read through a shuffle, so that the compiler knows it to be the same across the warp.
  const int producer =
      static_cast<int>(gpu::read_lane(gpu::thread_index() / warp_size, 0)) - consumers / warp_size;
  Array<Ring, sizeof...(Args)> rings{};
  int opened = 0;
  bool threads_copy = false;
  bool paired = false;
  const auto open = [&]<class Arg>(Ring& ring, const Arg& arg) {
    if constexpr (slot_bytes<Arg> > 0) {
      const bool by_tma = arg.copier.by_tma();
      const int stages = Arg::stages_ > 0 ? Arg::stages_ : given_stages;
      ring = {slots,
              barriers,
              most_stages,
              stages,
              by_tma,
              by_tma && decltype(Arg::copier)::multicast && gpu::has_multicast,
              producer == opened++ % producer_warps,
              accesses != nullptr};
      slots += stages * slot_bytes<Arg>;
      barriers += 2 * most_stages;
      threads_copy = threads_copy || !by_tma;
      paired = paired || ring.paired;
      if (ring.served_here && gpu::thread_index() % warp_size == 0) {
        if (by_tma) gpu::prefetch_map(arg.copier.map);
        TILERY_NO_UNROLL
        for (int slot = 0; slot < stages; ++slot) {
          gpu::init_barrier(ring.full(slot), by_tma ? 1 : producer_threads);
          gpu::init_barrier(ring.empty(slot), ThreadGroup::threads * (ring.paired ? 2 : 1));
        }
      }
    }
  };
  (open(rings[Is], args), ...);
  gpu::fence_async();
  if constexpr (gpu::has_multicast) {
    if (paired) gpu::cluster_barrier();
  }
  gpu::block_barrier();

  // A block starts with equal shares of the 512 registers that a lane of each warpgroup can have.
  constexpr int groups = consumers / warpgroup_size;
  constexpr int few = groups != 2 ? 32 : (is_copied_by_threads<Args> || ...) ? 56 : 40;
  constexpr int many = (512 / (groups + 1) / 8 * 8 * (groups + 1) - few) / groups / 8 * 8;
  const auto part = [&]([[maybe_unused]] bool speaks) {
    if constexpr (gpu::has_multicast) {
      if (paired) part_from_pair(rings, speaks, reinterpret_cast<uint32*>(barriers));
    }
  };
  // The handover of registers shows the assembler that each warp takes one branch. Without one, the
  // shuffle must.
  if (groups > 1 ? gpu::thread_index() >= consumers : producer >= 0) {
    if constexpr (groups > 1) gpu::set_registers<few, false>();
    const auto produce = [&] {
      Producer state{threads_copy ? -1 : (int{rings[Is].served_here} + ...)};
      kernel(Block<IdleContext>({{}, &state}), bind_ring<Idle>(args, rings[Is])...);
    };
    // Each warp has a copy of the kernel, in which the compiler can drop the other warps' rings.
    const auto serve = [&](int which) {
      const int warp = inputs_before<Args...>(which);
      if (warp >= producer_warps || !rings[which].served_here) return false;
      ((rings[Is].served_here = inputs_before<Args...>(Is) % producer_warps == warp), ...);
      produce();
      return true;
    };
    if (threads_copy) {
      produce();
      gpu::finish_copies();
    } else {
      static_cast<void>(((slot_bytes<Args> > 0 && serve(Is)) || ...));
    }
    part(gpu::thread_index() % warp_size == 0);
  } else {
    if constexpr (groups > 1) gpu::set_registers<many, true>();
    PingPongTurns<ThreadGroup>::open();
    kernel(Block<GpuContext<ThreadGroup>>({accesses}), bind_ring<ThreadGroup>(args, rings[Is])...);
    gpu::await_store_sources();
    part(false);
  }
}

}  // namespace tilery::detail
