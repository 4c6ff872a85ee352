// KernelEntry: chooses a kernel's launch shape from its arguments, and is the body of its
// __global__ function, under nvcc and NVRTC alike.
#pragma once

#include <tilery/tile/arguments.hpp>
#include <tilery/tile/block.hpp>
#include <tilery/tile/cuda/async_mma.hpp>
#include <tilery/tile/cuda/context.hpp>
#include <tilery/tile/cuda/elementwise.hpp>
#include <tilery/tile/cuda/extract.hpp>
#include <tilery/tile/cuda/memory.hpp>
#include <tilery/tile/cuda/mma.hpp>
#include <tilery/tile/cuda/pipeline.hpp>
#include <tilery/tile/cuda/rearrange.hpp>
#include <tilery/tile/cuda/reduce.hpp>
#include <tilery/tile/cuda/scan.hpp>
#include <tilery/tile/cuda/sort.hpp>
#include <tilery/tile/cuda/unpack.hpp>
#include <tilery/tile/cuda/widen.hpp>

namespace tilery::detail {

/// A pipelined partition as a kernel's parameter. If it is `Certain` that it suits TMA, the kernel
/// is compiled without the other way to copy it.
template <class V, class S, Traffic Way, int Stages = 0, bool Certain = false>
struct Streamed {
  using Tiles_ = Partition<V, S>;
  static constexpr int stages_ = Stages;

  TensorMap map;
  Partition<V, S> tiles;
};

template <class V, class S, bool Certain>
struct Streamed<V, S, Traffic::store, 0, Certain> {
  TensorMap map;
  Partition<V, S> tiles;
};

template <bool Certain = false, class V, class S, Fetch How, int Stages>
TILERY_KERNEL auto streamed(const Pipelined<V, S, How, Stages>& tiles) {
  constexpr Traffic way = How == Fetch::multicast ? Traffic::multicast
                          : How == Fetch::gather  ? Traffic::gather
                                                  : Traffic::load;
  return Streamed<V, S, way, Stages, Certain>{{}, tiles};
}
template <bool Certain = false, class V, class S>
TILERY_KERNEL Streamed<V, S, Traffic::store, 0, Certain> streamed(
    const PipelinedOutput<V, S>& tiles) {
  return {{}, tiles};
}
template <class Arg>
TILERY_KERNEL const Arg& streamed(const Arg& arg) {
  return arg;
}

template <class V, class S, int Stages, bool Certain>
inline constexpr bool is_multicast<Streamed<V, S, Traffic::multicast, Stages, Certain>> = true;

template <class Arg>
inline constexpr bool is_streamed = false;
template <class V, class S, Traffic Way, int Stages>
inline constexpr bool is_streamed<Streamed<V, S, Way, Stages>> = true;

#if TILERY_HOSTED
/// A parameter with its tensor map, if TMA can serve it. `encoder()` gives an EncodeTiled.
template <class Arg, class Encoder>
const Arg& described(const Arg& arg, int /*capability*/, const Encoder& /*encoder*/) {
  return arg;
}
template <class V, class S, Traffic Way, int Stages, class Encoder>
Streamed<V, S, Way, Stages> described(const Streamed<V, S, Way, Stages>& given,
                                      [[maybe_unused]] int capability,
                                      [[maybe_unused]] const Encoder& encoder) {
  auto arg = given;
  if constexpr (V::Addressing_::strided) {
    using T = typename V::value_type;
    const auto extents = arg.tiles.view_.addressing_.extents();
    const auto strides = arg.tiles.view_.addressing_.strides();
    if (tma_supports(capability, sizeof(T), V::rank, extents.items, strides.items)) {
      arg.map = describe_tensor(encoder(), arg.tiles.view_.data_, sizeof(T), V::rank, extents.items,
                                strides.items, Stage<T, S>::panels(), Way);
    }
  }
  return arg;
}
#endif

/// A parameter as `run_pipeline` or the kernel takes it.
template <class Arg>
TILERY_KERNEL const Arg& supplied(const Arg& arg) {
  return arg;
}
template <class V, class S, Traffic Way, int Stages, bool Certain>
TILERY_KERNEL auto supplied(const Streamed<V, S, Way, Stages, Certain>& arg) {
  // Later GPUs also have a rule on the array's size.
  constexpr bool certain = Certain && TILERY_DETAIL_SM == 90;
  if constexpr (Way == Traffic::store) {
    return TmaStore<V, S, false, certain>{arg.tiles, &arg.map};
  } else {
    using Copier = If<V::Addressing_::strided && V::rank <= 5 && Way != Traffic::gather,
                      ByTma<certain, Way == Traffic::multicast>, ByThreads>;
    return PipelinedSource<V, S, Copier, Stages>{arg.tiles, {&arg.map}};
  }
}

/// Bytes in an element of a view or partition; 0 for other arguments.
template <class Arg>
TILERY_KERNEL constexpr int element_bytes() {
  if constexpr (is_view<Arg> || Partitioned<Arg>) {
    return sizeof(typename Arg::value_type);
  } else if constexpr (requires {
                         Arg::tiles.view_;
                         Arg::map.usable;
                       }) {
    return element_bytes<decltype(Arg::tiles)>();
  } else {
    return 0;
  }
}

/// A run of the narrowest argument fills one access. Runs of 16 are kept for kernels that see only
/// bytes, since they would scatter a wider argument's accesses.
template <class... Args>
TILERY_KERNEL constexpr int vector_for() {
  constexpr int sizes = (element_bytes<Args>() | ... | 0);
  return sizes == 1 ? 16 : sizes % 4 != 0 ? 8 : sizes == 8 ? 2 : 4;
}

/// 128, or two warpgroups if the first pipelined tile has 64 rows for each.
template <class... Args>
TILERY_KERNEL constexpr int threads_for() {
  int rows = 0;
  [[maybe_unused]] const auto take = [&]<class Arg>(Type<Arg> /*arg*/) {
    if constexpr (slot_bytes<Arg> > 0) {
      if (rows == 0) rows = decltype(Arg::tiles)::shape().extent(0);
    }
  };
  (take(Type<Args>{}), ...);
  return rows > 0 && rows % 128 == 0 ? 256 : 128;
}

/// `Threads` and `Cluster` are 0 unless the launch sets them. Then the kernel's own static members
/// `threads` and `cluster` count, and then the defaults.
template <class Kernel, int Threads, int Cluster, class... Args>
class KernelEntry {
  TILERY_KERNEL static constexpr int chosen_threads() {
    if constexpr (Threads == 0 && requires { Int<Kernel::threads>{}; }) return Kernel::threads;
    return Threads > 0 ? Threads : threads_for<Args...>();
  }
  TILERY_KERNEL static constexpr int chosen_cluster() {
    if constexpr (Cluster == 0 && requires { Int<Kernel::cluster>{}; }) return Kernel::cluster;
    return Cluster > 0 ? Cluster : 1;
  }

 public:
  static constexpr Demands demands = demands_of<Args...>();
  static constexpr int stage_bytes = demands.stage_bytes;
  static constexpr bool pipelined = demands.inputs > 0;
  static constexpr int cluster = chosen_cluster();
  /// Whether sm_90 launches the blocks in clusters of two.
  static constexpr bool pairs = (is_multicast<Args> || ...);
  static constexpr bool starts_early = detail::starts_early<Kernel>;
  using ThreadGroup = GpuThreadGroup<chosen_threads(), cluster, vector_for<Args...>(),
                                     chosen_threads(), pipelined, true>;
  /// All of a block's threads.
  static constexpr int threads = ThreadGroup::threads + (pipelined ? producer_threads : 0);
  /// For __launch_bounds__. Registers can be handed over only under a known limit; 0 sets none.
  static constexpr int min_blocks = pipelined ? 1 : 0;

  /// The arguments must be __grid_constant__ parameters, for TMA to read them.
  TILERY_KERNEL static void run(const Kernel& kernel, const Args&... args) {
    static_assert(gpu::has_clusters || cluster == 1, "a cluster needs sm_90 or newer");
    [[maybe_unused]] Accesses accesses;
    if constexpr (pipelined) {
      run_pipeline<ThreadGroup>(Indices<sizeof...(Args)>{}, &accesses, kernel, supplied(args)...);
    } else if constexpr (can_launch<Block<GpuContext<ThreadGroup>>, Kernel,
                                    Plain<decltype(supplied(args))>...>()) {
      kernel(Block<GpuContext<ThreadGroup>>({&accesses}), supplied(args)...);
    }
    // The next kernel waits only for this one, which must therefore not end before the previous.
    if constexpr (starts_early) gpu::follow_previous_kernel();
  }
};

}  // namespace tilery::detail
