// PTX for pipelines: barriers in shared memory (sm_80), and the tensor copy engine and register
// handover (sm_90). Outside device code these are only declared, as in intrinsics.hpp.
#pragma once

#include <tilery/core/array.hpp>
#include <tilery/core/config.hpp>

namespace tilery::detail::gpu {

#if defined(__CUDA_ARCH__)

inline constexpr bool has_copy_engine = __CUDA_ARCH__ >= 900;

__device__ __forceinline__ uint32 shared_address(const void* pointer) {
  return static_cast<uint32>(__cvta_generic_to_shared(pointer));
}

__device__ __forceinline__ uint8* dynamic_shared() {
  extern __shared__ uint8 tilery_dynamic_shared[];
  return tilery_dynamic_shared;
}

__device__ __forceinline__ uint32 dynamic_shared_bytes() {
  uint32 bytes;
  asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(bytes));
  return bytes;
}

/// Waits for consumers and producers alike.
__device__ __forceinline__ void block_barrier() { asm volatile("bar.sync 1;" ::: "memory"); }

__device__ __forceinline__ void init_barrier(uint64* barrier, uint32 arrivals) {
  asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(barrier)), "r"(arrivals)
               : "memory");
}

__device__ __forceinline__ void arrive(uint64* barrier) {
  asm volatile(
      "{ .reg .b64 state; mbarrier.arrive.shared.b64 state, [%0]; }" ::"r"(shared_address(barrier))
      : "memory");
}

__device__ __forceinline__ void arrive_for_warp([[maybe_unused]] uint64* barrier) {
#if __CUDA_ARCH__ >= 900
  asm volatile("mbarrier.arrive.shared.b64 _, [%0], 32;" ::"r"(shared_address(barrier)) : "memory");
#endif
}

/// Returns once the phase of this parity is complete. On a new barrier, parity 1 is.
__device__ __forceinline__ void await(uint64* barrier, uint32 parity) {
  asm volatile(
      "{ .reg .pred done; again:\n"
#if __CUDA_ARCH__ >= 900
      "mbarrier.try_wait"
#else
      "mbarrier.test_wait"
#endif
      ".parity.shared.b64 done, [%0], %1; @!done bra again; }" ::"r"(shared_address(barrier)),
      "r"(parity)
      : "memory");
}

/// Shows this thread's writes to shared memory to the copy engine and the matrix units.
__device__ __forceinline__ void fence_async() {
#if __CUDA_ARCH__ >= 900
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
}

#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
/// A whole warpgroup gives registers back to its block, or waits to take more.
template <int Count, bool More>
__device__ __forceinline__ void set_registers() {
  if constexpr (More) {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Count));
  } else {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Count));
  }
}
#else
template <int Count, bool More>
__device__ __forceinline__ void set_registers() {}
#endif

#else

inline constexpr bool has_copy_engine = false;

uint32 shared_address(const void* pointer);
uint8* dynamic_shared();
uint32 dynamic_shared_bytes();
void block_barrier();
void init_barrier(uint64* barrier, uint32 arrivals);
void arrive(uint64* barrier);
void await(uint64* barrier, uint32 parity);
inline void arrive_for_warp(uint64* /*barrier*/) {}
inline void fence_async() {}
template <int Count, bool More>
void set_registers() {}

#endif

/// Arrives, and makes the phase also wait for this many bytes of asynchronous writes.
TILERY_KERNEL void expect_bytes([[maybe_unused]] uint64* barrier, [[maybe_unused]] uint32 bytes) {
#if defined(__CUDA_ARCH__)
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared_address(barrier)),
               "r"(bytes)
               : "memory");
#endif
}

/// Starts to copy the box at `at`, innermost dimension first, of the tensor that `map` describes.
template <int Rank>
TILERY_KERNEL void copy_box([[maybe_unused]] void* to, [[maybe_unused]] const void* map,
                            [[maybe_unused]] const Array<int, 5>& at,
                            [[maybe_unused]] uint64* barrier) {
#if defined(__CUDA_ARCH__)
#define TILERY_DETAIL_COPY(rank, coordinates)                                                     \
  if constexpr (Rank == (rank)) {                                                                 \
    asm volatile("cp.async.bulk.tensor." #rank                                                    \
                 "d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {" coordinates \
                 "}], [%2];" ::"r"(shared_address(to)),                                           \
                 "l"(map), "r"(shared_address(barrier)), "r"(at[0]), "r"(at[1]), "r"(at[2]),      \
                 "r"(at[3]), "r"(at[4])                                                           \
                 : "memory");                                                                     \
  }
  TILERY_DETAIL_COPY(2, "%3, %4")
  TILERY_DETAIL_COPY(3, "%3, %4, %5")
  TILERY_DETAIL_COPY(4, "%3, %4, %5, %6")
  TILERY_DETAIL_COPY(5, "%3, %4, %5, %6, %7")
#undef TILERY_DETAIL_COPY
#endif
}

}  // namespace tilery::detail::gpu
