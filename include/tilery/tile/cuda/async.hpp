// PTX for pipelines: barriers in shared memory (sm_80), and register handover (sm_90a).
// Outside device code these are only declared, as in intrinsics.hpp.
#pragma once

#include <tilery/core/config.hpp>
#include <tilery/tile/cuda/features.hpp>
#include <tilery/tile/cuda/intrinsics.hpp>

namespace tilery::detail::gpu {

#if defined(__CUDA_ARCH__)

inline constexpr bool has_tma = TILERY_DETAIL_SM >= 90;
/// Later GPUs have both, but a slow multicast and, some of them, too little shared memory.
inline constexpr bool has_multicast = TILERY_DETAIL_SM90A != 0;
inline constexpr bool has_epilogue_staging = TILERY_DETAIL_SM == 90;

__device__ __forceinline__ uint32 shared_address(const void* pointer) {
  return static_cast<uint32>(__cvta_generic_to_shared(pointer));
}

__device__ __forceinline__ uint8* dynamic_shared() {
  extern __shared__ __align__(1024) uint8 tilery_dynamic_shared[];
  return tilery_dynamic_shared;
}

/// The epilogue staging buffer. In a ty::Kernel, each use that survives optimisation leaves a name
/// in the cubin, so that the launch can give the buffer only to a kernel that needs it.
__device__ __forceinline__ uint8* staging_buffer() {
#if defined(TILERY_DETAIL_MARKS_STAGING)
  asm volatile("{ .global .u8 tilery_uses_staging; }");
#endif
  return dynamic_shared();
}

__device__ __forceinline__ uint32 dynamic_shared_bytes() {
  uint32 bytes;
  asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(bytes));
  return bytes;
}

/// Waits for all of the block's threads, consumers and producers alike.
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

// The next two take their condition as an operand, since after a branch on the lane the assembler
// may no longer see that a warp's values are uniform, and then serialises its wgmma instructions.

__device__ __forceinline__ void arrive_for_warp([[maybe_unused]] bool speaks,
                                                [[maybe_unused]] uint64* barrier) {
#if TILERY_DETAIL_SM >= 90
  asm volatile(
      "{ .reg .pred p; setp.ne.u32 p, %1, 0; @p mbarrier.arrive.shared.b64 _, [%0], 32; }" ::"r"(
          shared_address(barrier)),
      "r"(uint32{speaks})
      : "memory");
#endif
}

/// Arrives `count` times on the same barrier in a block of the cluster.
__device__ __forceinline__ void arrive_in_block([[maybe_unused]] bool speaks,
                                                [[maybe_unused]] uint64* barrier,
                                                [[maybe_unused]] uint32 rank,
                                                [[maybe_unused]] uint32 count) {
#if TILERY_DETAIL_SM >= 90
  asm volatile(
      "{ .reg .b32 remote; .reg .pred p; setp.ne.u32 p, %3, 0;\n"
      "mapa.shared::cluster.u32 remote, %0, %1;\n"
      "@p mbarrier.arrive.shared::cluster.b64 _, [remote], %2; }" ::"r"(shared_address(barrier)),
      "r"(rank), "r"(count), "r"(uint32{speaks})
      : "memory");
#endif
}

/// Arrives, and makes the phase also wait for this many bytes of asynchronous writes.
__device__ __forceinline__ void expect_bytes(uint64* barrier, uint32 bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared_address(barrier)),
               "r"(bytes)
               : "memory");
}

/// Returns once the phase of this parity is complete. On a new barrier, parity 1 is. Before sm_90
/// a wait spins, so a `Patient` one sleeps between tries and leaves its turns to other warps.
template <bool Patient = false>
__device__ __forceinline__ void await(uint64* barrier, uint32 parity) {
#define TILERY_DETAIL_WAIT(test, pause)                              \
  asm volatile("{ .reg .pred done; again: mbarrier." test            \
               ".parity.shared.b64 done, [%0], %1; " pause           \
               "@!done bra again; }" ::"r"(shared_address(barrier)), \
               "r"(parity)                                           \
               : "memory")
  if constexpr (TILERY_DETAIL_SM >= 90) {
    TILERY_DETAIL_WAIT("try_wait", "");
  } else if constexpr (Patient) {
    TILERY_DETAIL_WAIT("test_wait", "@!done nanosleep.u32 32; ");
  } else {
    TILERY_DETAIL_WAIT("test_wait", "");
  }
#undef TILERY_DETAIL_WAIT
}

__device__ __forceinline__ void warp_barrier() { __syncwarp(); }

/// Shows this thread's writes to shared memory to TMA and the tensor cores.
__device__ __forceinline__ void fence_async() {
#if TILERY_DETAIL_SM >= 90
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
}

#if TILERY_DETAIL_SM90A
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

inline constexpr bool has_tma = TILERY_DETAIL_SM90A != 0;
inline constexpr bool has_multicast = TILERY_DETAIL_SM90A != 0;
inline constexpr bool has_epilogue_staging = true;

uint32 shared_address(const void* pointer);
uint8* dynamic_shared();
inline uint8* staging_buffer() { return dynamic_shared(); }
uint32 dynamic_shared_bytes();
void block_barrier();
void init_barrier(uint64* barrier, uint32 arrivals);
void arrive(uint64* barrier);
void await(uint64* barrier, uint32 parity);
template <bool Patient>
void await(uint64* barrier, uint32 parity) {
  await(barrier, parity);
}
inline void warp_barrier() { read_lane(0, 0); }
#if !TILERY_DETAIL_SM90A
inline void expect_bytes(uint64* /*barrier*/, uint32 /*bytes*/) {}
inline void arrive_for_warp(bool /*speaks*/, uint64* /*barrier*/) {}
inline void arrive_in_block(bool /*speaks*/, uint64* /*barrier*/, uint32 /*rank*/,
                            uint32 /*count*/) {}
#endif
inline void fence_async() {}
template <int Count, bool More>
void set_registers() {}

#endif

}  // namespace tilery::detail::gpu
