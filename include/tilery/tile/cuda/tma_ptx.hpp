// PTX for TMA, the Tensor Memory Accelerator (sm_90). Elsewhere these do nothing, and are never
// reached.
#pragma once

#include <tilery/core/array.hpp>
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
/// TMA in the warp's uniform registers.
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
__device__ __forceinline__ void tma_load(void* to, const void* map, const Array<int, 5>& at,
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
__device__ __forceinline__ void tma_load_im2col(void* to, const void* map, const Array<int, 4>& at,
                                                const Array<uint16, 2>& tap, uint64* barrier) {
  asm volatile("cp.async.bulk.tensor.4d." TILERY_DETAIL_SHARED
               ".global.im2col.mbarrier::complete_tx::bytes "
               "[%0], [%1, {%3, %4, %5, %6}], [%2], {%7, %8};" ::"r"(shared_address(to)),
               "l"(map), "r"(shared_address(barrier)), "r"(at[0]), "r"(at[1]), "r"(at[2]),
               "r"(at[3]), "h"(tap[0]), "h"(tap[1])
               : "memory");
}

#undef TILERY_DETAIL_SHARED

/// Starts to copy a box from a shared address to `at` in the tensor, or to add it there atomically.
template <int Rank, bool Adds>
__device__ __forceinline__ void tma_store(const void* map, const Array<int, 5>& at, uint32 from) {
#define TILERY_DETAIL_SEND(verb, rank, operation, coordinates)                       \
  asm volatile(verb ".async.bulk.tensor." #rank "d.global.shared::cta" operation     \
                    ".bulk_group [%0, {" coordinates                                 \
                    "}], [%1];\ncp.async.bulk.commit_group;" ::"l"(map),             \
               "r"(from), "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]), "r"(at[4]) \
               : "memory")
#define TILERY_DETAIL_STORE(rank, coordinates)                  \
  if constexpr (Rank == (rank) && Adds) {                       \
    TILERY_DETAIL_SEND("cp.reduce", rank, ".add", coordinates); \
  } else if constexpr (Rank == (rank)) {                        \
    TILERY_DETAIL_SEND("cp", rank, "", coordinates);            \
  }
  TILERY_DETAIL_STORE(2, "%2, %3")
  TILERY_DETAIL_STORE(3, "%2, %3, %4")
  TILERY_DETAIL_STORE(4, "%2, %3, %4, %5")
  TILERY_DETAIL_STORE(5, "%2, %3, %4, %5, %6")
#undef TILERY_DETAIL_STORE
#undef TILERY_DETAIL_SEND
}

/// Waits until all but the `Later` last of this thread's stores have read their sources.
template <int Later = 0>
__device__ __forceinline__ void await_store_sources() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(Later) : "memory");
}

/// Writes four blocks of 8 by 8 16-bit elements. Lane 8i + r gives the address of block i's row r.
__device__ __forceinline__ void store_blocks(uint32 row, const uint32* words) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row),
               "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3])
               : "memory");
}

#elif !TILERY_DETAIL_SM90A

TILERY_KERNEL bool elect_lane() { return false; }
TILERY_KERNEL void prefetch_map(const void* /*map*/) {}
template <int Rank, bool ToPair, class... Args>
TILERY_KERNEL void tma_load(const Args&... /*args*/) {}
template <class... Args>
TILERY_KERNEL void tma_load_im2col(const Args&... /*args*/) {}
template <int Rank, bool Adds, class... Args>
TILERY_KERNEL void tma_store(const Args&... /*args*/) {}
template <int Later = 0>
TILERY_KERNEL void await_store_sources() {}
TILERY_KERNEL void store_blocks(uint32 /*row*/, const uint32* /*words*/) {}

#endif

}  // namespace tilery::detail::gpu
