// Asynchronous products on a GPU. Only wgmma runs on by itself; any other is done at its start.
#pragma once

#include <tilery/tile/async_mma.hpp>
#include <tilery/tile/cuda/mma.hpp>
#include <tilery/tile/cuda/ping_pong.hpp>

namespace tilery::detail {

template <int Threads, int Cluster, int Vector, int Width, bool Pipelined, bool Fenced, int Teams>
struct Products<GpuThreadGroup<Threads, Cluster, Vector, Width, Pipelined, Fenced, Teams>> {
  using ThreadGroup = GpuThreadGroup<Threads, Cluster, Vector, Width, Pipelined, Fenced, Teams>;
  static constexpr bool always_holds = false;

  template <class Job>
  TILERY_KERNEL static bool start(const Job& job, bool follows_another) {
    if constexpr (runs_on(Type<Job>{})) {
      int taken = 0;
      prepare(job, taken, [](const auto& begin) { begin(); });
      if (follows_another) gpu::await_batches<1>();
      give_back(taken);
      return true;
    } else {
      if (follows_another) finish<0>(job.c);
      job.run_now();
      return false;
    }
  }

  template <class Job>
  TILERY_KERNEL static bool start_in_turn(const Job& job) {
    if constexpr (runs_on(Type<Job>{})) {
      int taken = 0;
      prepare(job, taken, [](const auto& begin) {
        PingPongTurns<ThreadGroup>::take();
        begin();
        PingPongTurns<ThreadGroup>::pass();
      });
      give_back(taken);
      return true;
    } else {
      return start(job, false);
    }
  }

  template <class First, class Second>
  TILERY_KERNEL static bool start_both(const First& first, const Second& second) {
    if constexpr (runs_on(Type<First>{}) && runs_on(Type<Second>{})) {
      int taken = 0;
      prepare(first, taken, [&](const auto& begin_first) {
        prepare(second, taken, [&](const auto& begin_second) {
          PingPongTurns<ThreadGroup>::take();
          begin_first();
          begin_second();
          PingPongTurns<ThreadGroup>::pass();
        });
      });
      give_back(taken);
      return true;
    } else {
      first.run_now();
      second.run_now();
      return false;
    }
  }

  /// Waits for all products but the `Later` last, of which none is on `c`.
  template <int Later, class C, class... Xs>
  TILERY_KERNEL static void finish([[maybe_unused]] C& c, [[maybe_unused]] Xs&... first) {
    if constexpr (gpu::has_warpgroup_mma && sizeof(Element<C>) == 4) {
      (settle(first), ...);
      // Without this the assembler would move the wait ahead of the work on those tiles.
      if constexpr (sizeof...(Xs) > 0) gpu::end_basic_block();
      gpu::await_batches<Later>();
      gpu::pin(c.values_.items);
    }
  }

 private:
  template <bool Add, class C, class A, class B, class... Option>
  TILERY_KERNEL static constexpr bool runs_on(Type<ProductJob<Add, C, A, B, Option...>> /*job*/) {
    return WarpgroupProduct<A, B>::template possible<(is_one_of<Option, TruncatedTf32, FastFp8> ||
                                                      ...)>();
  }

  template <bool Add, class C, class A, class B, class... Option, class Then>
  TILERY_KERNEL static void prepare(const ProductJob<Add, C, A, B, Option...>& job, int& taken,
                                    const Then& then) {
    WarpgroupProduct<A, B>::template prepare<Add>(job.c, job.a, job.b, job.common(), taken, then);
  }

  /// A product that reads the epilogue staging buffer ends at once, since anything may write there.
  TILERY_KERNEL static void give_back(int taken) {
    if (taken == 0) return;
    gpu::await_batches<0>();
    ThreadGroup::wait();
  }

  /// Has the compiler finish a tile's values here.
  template <class X>
  TILERY_KERNEL static void settle(const X& tile) {
    TILERY_UNROLL
    for (int v = 0; v < X::Storage_::values; ++v) {
      map_words(resident(tile).values_[v], [](uint32 word) { return gpu::forget(word), word; });
    }
  }
};

template <int Threads, int Cluster, int Vector, int Width, bool Fenced, int Teams>
struct StageHold<GpuThreadGroup<Threads, Cluster, Vector, Width, true, Fenced, Teams>> {
#if defined(__CUDA_ARCH__)
  // With a first value, a loop would choose between two pointers, and the ring would have to live
  // in local memory.
  Ring* ring;
#else
  Ring* ring = nullptr;
#endif
  int slot = 0;
  Hold hold = Hold::none;

  template <class X>
  TILERY_KERNEL void take([[maybe_unused]] X& tile) {
    drop();
    if constexpr (is_staged<X>) {
      ring = tile.ring_;
      slot = tile.slot_;
      hold = tile.hold_;
      tile.hold_ = Hold::none;
    }
  }

  TILERY_KERNEL void drop() {
    if (hold != Hold::none) ring->release(slot, hold);
    hold = Hold::none;
  }
};

}  // namespace tilery::detail
