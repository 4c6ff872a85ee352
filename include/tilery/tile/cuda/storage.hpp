// On a GPU a tile lives in the registers of a thread group, as a Spread says.
#pragma once

#include <tilery/tile/cuda/intrinsics.hpp>
#include <tilery/tile/cuda/registers.hpp>
#include <tilery/tile/cuda/spread.hpp>
#include <tilery/tile/tile.hpp>

namespace tilery::detail {

/// Modes(index), with every divisor a constant.
template <UnitModes M, int I = 0>
TILERY_KERNEL constexpr int evaluate([[maybe_unused]] uint32 index) {
  if constexpr (I == M.count) {
    return 0;
  } else {
    constexpr auto extent = static_cast<uint32>(M.items[I].extent);
    constexpr auto stride = static_cast<int>(M.items[I].stride);
    return static_cast<int>(index % extent) * stride + evaluate<M, I + 1>(index / extent);
  }
}

template <class Group, Spread P>
struct InRegisters {
  using ThreadGroup = Group;
  static constexpr Spread spread = P;
  static constexpr int values = P.size(Unit::value);

  template <class T, class S>
  using Values = Registers<T, values>;
  template <class S>
  using Projected = InRegisters<Group, P.projected(ints_of(S{}))>;
  template <class Sources>
  using Relabelled = InRegisters<Group, P.relabelled(ints_of(Sources{}))>;

  template <int A, int Count>
  using Stacked = InRegisters<Group, P.stacked(A, Count)>;
  template <int A>
  using Interleaved = InRegisters<Group, P.interleaved(A)>;

  /// The number that some digits of this thread's lane, warp or block spell.
  template <Unit U, Digits Ds>
  TILERY_KERNEL static int own() {
    return evaluate<P.pick(U, Ds)>(ThreadGroup::index(U));
  }

  /// Whether this thread holds the first of its block's copies.
  TILERY_KERNEL static bool first_in_block() {
    return own<Unit::lane, P.on(no_axis)>() + own<Unit::warp, P.on(no_axis)>() == 0;
  }
  TILERY_KERNEL static bool first_copy() {
    return first_in_block() && own<Unit::block, P.on(no_axis)>() == 0;
  }
};

/// The threads that share one tile: those of `Cluster` neighbouring blocks, less any producers.
/// A user's kernel is `Fenced`: see tile/fence.hpp. A generated one places its own FMAs.
/// A block may have two `Teams` of `Threads`, if they need no scratch memory and no barrier.
template <int Threads, int Cluster, int Vector, int Width = Threads, bool Pipelined = false,
          bool Fenced = false, int Teams = 1>
struct GpuThreadGroup {
  static_assert(Threads > 0 && Threads <= 1024 && Threads % warp_size == 0,
                "a block has 32 to 1024 threads, in multiples of 32");
  static_assert(Cluster >= 1 && Cluster <= 8, "a cluster has 1 to 8 blocks");

  static constexpr int threads = Threads;
  static constexpr int cluster = Cluster;
  static constexpr bool pipelined = Pipelined;
  static constexpr bool fenced = Fenced;
  static constexpr int teams = Teams;
  TILERY_KERNEL static constexpr Geometry geometry() { return {Threads, Cluster, Vector, Width}; }

  template <class S, int Fastest>
  using Storage = InRegisters<GpuThreadGroup, default_spread(ints_of(S{}), Fastest,
                                                             {Threads, Cluster, Vector, Width})>;
  template <class S>
  using MatrixStorage =
      InRegisters<GpuThreadGroup,
                  matrix_spread(S::extent(0), S::extent(1), {Threads, Cluster, Vector, Width})>;

  template <class S, int A>
  using LineStorage =
      InRegisters<GpuThreadGroup, line_spread(ints_of(S{}), A, {Threads, Cluster, Vector, Width})>;

  TILERY_KERNEL static uint32 index(Unit unit) {
    if (unit == Unit::block) return gpu::block_index(0) % Cluster;
    if (unit == Unit::lane) return gpu::thread_index() % warp_size;
    return (Teams > 1 ? gpu::thread_index() % Threads : gpu::thread_index()) / warp_size;
  }

  /// Waits for the whole thread group, and orders its accesses to memory.
  TILERY_KERNEL static void wait() {
    if constexpr (Cluster > 1) {
      gpu::cluster_barrier();
    } else {
      if constexpr (Teams > 1) require(false, "a team of threads has no barrier of its own");
      gpu::barrier(Threads);
    }
  }
};

/// The block's scratch memory. An operation owns it between two barriers of its own, and works in
/// rounds if it needs more. Sizes come in a few classes that together stay under the 48 KB that
/// any kernel may have, so nobody has to add up a kernel's needs.
inline constexpr int max_scratch = 32768;

template <class T, int Count>
TILERY_KERNEL T* scratch() {
  constexpr int bytes = sizeof(T) * Count;
  static_assert(bytes <= max_scratch, "this element type is too large for so many threads");
  constexpr int size = bytes <= 512    ? 512
                       : bytes <= 2048 ? 2048
                       : bytes <= 8192 ? 8192
                                       : max_scratch;
  return static_cast<T*>(gpu::shared_array<size>());
}

/// Which elements of a tile of shape S this thread holds.
template <class Storage, class S, class Axes = Indices<S::rank>>
class ThreadCoord;
template <class ThreadGroup, Spread P, class S, int... As>
class ThreadCoord<InRegisters<ThreadGroup, P>, S, Sequence<As...>> {
 public:
  /// The point of value 0.
  Point<S::rank> origin{
      {(evaluate<P.coordinate(Unit::lane, As)>(ThreadGroup::index(Unit::lane)) +
        evaluate<P.coordinate(Unit::warp, As)>(ThreadGroup::index(Unit::warp)) +
        evaluate<P.coordinate(Unit::block, As)>(ThreadGroup::index(Unit::block)))...}};

  /// From there to value v: the same in every thread.
  TILERY_KERNEL static constexpr Point<S::rank> step(int v) {
    return {{evaluate<P.coordinate(Unit::value, As)>(v)...}};
  }

  TILERY_KERNEL Point<S::rank> point(int v) const { return {{(origin[As] + step(v)[As])...}}; }

  /// Whether value v lies in a box of grain G.
  template <int... Gs>
  TILERY_KERNEL bool inside(int v, const Box<S::rank>& box, Grain<Gs...> /*grain*/) const {
    return (... & within<As, Gs>(v, box[As]));
  }

  /// Whether value v is an element of the tile at all.
  TILERY_KERNEL bool exists(int v) const { return inside(v, whole_box(S{}), Whole<S::rank>{}); }

  template <int A, int G>
  TILERY_KERNEL bool within([[maybe_unused]] int v, [[maybe_unused]] Interval interval) const {
    if constexpr (G == 0 && P.cover(A) == S::extent(A)) {
      return true;
    } else {
      // Values that must agree get the same test, and the compiler makes it once.
      constexpr int together = gcd(gcd(G, S::extent(A)), P.run(A));
      const int offset = evaluate<P.coordinate(Unit::value, A)>(v) / together * together;
      const bool after = origin[A] + offset >= interval.begin;
      const bool before = offset < interval.end - origin[A];
      return after & before;
    }
  }
};

template <class X>
using ThreadCoordOf = ThreadCoord<typename X::Storage_, typename X::Shape_>;

}  // namespace tilery::detail
