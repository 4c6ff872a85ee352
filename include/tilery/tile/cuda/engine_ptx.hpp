// PTX for the copy engine, TMA (sm_90). Outside device code only its stores do anything.
#pragma once

#include <tilery/core/array.hpp>
#include <tilery/core/error.hpp>
#include <tilery/tile/cuda/async.hpp>

namespace tilery::detail::gpu {

#if defined(__CUDA_ARCH__) && TILERY_DETAIL_SM >= 90

// sm_120 reaches a cluster's memory only through a call, and older compilers know no other space.
#if TILERY_DETAIL_SM >= 100
#define TILERY_DETAIL_SHARED "shared::cta"
#else
#define TILERY_DETAIL_SHARED "shared::cluster"
#endif

/// True in one lane of a converged warp. The assembler knows that, and keeps what the lane gives
/// the engine in the warp's uniform registers.
__device__ __forceinline__ bool elect_lane() {
  uint32 elected;
  asm volatile("{ .reg .pred one; elect.sync _|one, ~0; selp.u32 %0, 1, 0, one; }" : "=r"(elected));
  return elected != 0;
}

__device__ __forceinline__ void prefetch_map(const void* map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(map) : "memory");
}

/// Starts to copy the box at `at`, innermost dimension first, of the tensor that `map` describes.
/// `ToPair` writes it, and tells the barrier, at the same addresses in both blocks of a cluster.
template <int Rank, bool ToPair>
__device__ __forceinline__ void copy_box(void* to, const void* map, const Array<int, 5>& at,
                                         uint64* barrier) {
#define TILERY_DETAIL_BOX(rank, coordinates, pair, mask)                                   \
  asm volatile("cp.async.bulk.tensor." #rank "d." TILERY_DETAIL_SHARED                     \
               ".global.mbarrier::complete_tx"                                             \
               "::bytes" pair " [%0], [%1, {" coordinates "}], [%2]" mask                  \
               ";" ::"r"(shared_address(to)),                                              \
               "l"(map), "r"(shared_address(barrier)), "r"(at[0]), "r"(at[1]), "r"(at[2]), \
               "r"(at[3]), "r"(at[4]), "h"(uint16{3})                                      \
               : "memory")
#define TILERY_DETAIL_COPY(rank, coordinates)                            \
  if constexpr (Rank == (rank) && ToPair) {                              \
    TILERY_DETAIL_BOX(rank, coordinates, ".multicast::cluster", ", %8"); \
  } else if constexpr (Rank == (rank)) {                                 \
    TILERY_DETAIL_BOX(rank, coordinates, "", "");                        \
  }
  TILERY_DETAIL_COPY(2, "%3, %4")
  TILERY_DETAIL_COPY(3, "%3, %4, %5")
  TILERY_DETAIL_COPY(4, "%3, %4, %5, %6")
  TILERY_DETAIL_COPY(5, "%3, %4, %5, %6, %7")
#undef TILERY_DETAIL_COPY
#undef TILERY_DETAIL_BOX
}

/// Starts to copy some channels of one pixel from each of a run of windows. `at` is the channel,
/// and then the x, y and image of the first window's corner; the pixel is `tap` from a corner.
__device__ __forceinline__ void copy_pixels(void* to, const void* map, const Array<int, 4>& at,
                                            const Array<uint16, 2>& tap, uint64* barrier) {
  asm volatile("cp.async.bulk.tensor.4d." TILERY_DETAIL_SHARED
               ".global.im2col.mbarrier::complete_tx::bytes "
               "[%0], [%1, {%3, %4, %5, %6}], [%2], {%7, %8};" ::"r"(shared_address(to)),
               "l"(map), "r"(shared_address(barrier)), "r"(at[0]), "r"(at[1]), "r"(at[2]),
               "r"(at[3]), "h"(tap[0]), "h"(tap[1])
               : "memory");
}

#undef TILERY_DETAIL_SHARED

/// Starts to copy shared memory to global. Both addresses and the size are multiples of 16.
__device__ __forceinline__ void start_store(void* to, const void* from, uint32 bytes) {
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;" ::"l"(
                   __cvta_generic_to_global(to)),
               "r"(shared_address(from)), "r"(bytes)
               : "memory");
}

/// Waits until this thread's stores have read their sources.
__device__ __forceinline__ void await_store_sources() {
  asm volatile("cp.async.bulk.commit_group;\ncp.async.bulk.wait_group.read 0;" ::: "memory");
}

/// Waits until they are written, and orders the thread's other accesses before later ones.
__device__ __forceinline__ void await_stores() {
  asm volatile("cp.async.bulk.commit_group;\ncp.async.bulk.wait_group 0;\nfence.proxy.async;" ::
                   : "memory");
}

#else

TILERY_KERNEL bool elect_lane() { return false; }
TILERY_KERNEL void prefetch_map(const void* /*map*/) {}
template <int Rank, bool ToPair, class... Args>
TILERY_KERNEL void copy_box(const Args&... /*args*/) {}
template <class... Args>
TILERY_KERNEL void copy_pixels(const Args&... /*args*/) {}

TILERY_KERNEL void start_store(void* to, const void* from, uint32 bytes) {
  require((reinterpret_cast<uint64>(to) | reinterpret_cast<uint64>(from) | bytes) % 16 == 0,
          "a bulk store is misaligned");
  for (uint32 i = 0; i < bytes; ++i) {
    static_cast<uint8*>(to)[i] = static_cast<const uint8*>(from)[i];
  }
}
TILERY_KERNEL void await_store_sources() {}
TILERY_KERNEL void await_stores() {}

#endif

}  // namespace tilery::detail::gpu
