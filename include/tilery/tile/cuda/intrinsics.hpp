// All that the GPU back end asks of the hardware, apart from tensor cores and asynchronous copies.
// Outside device code these are only declared, so that a test can run the back end on the host.
#pragma once

#include <tilery/core/config.hpp>
#include <tilery/tile/cuda/features.hpp>

namespace tilery::detail::gpu {

#if defined(__CUDA_ARCH__)

inline constexpr bool has_clusters = __CUDA_ARCH__ >= 900;

__device__ __forceinline__ uint32 thread_index() { return threadIdx.x; }

__device__ __forceinline__ uint32 block_index(int dimension) {
  return dimension == 0 ? blockIdx.x : dimension == 1 ? blockIdx.y : blockIdx.z;
}

__device__ __forceinline__ uint32 block_count(int dimension) {
  return dimension == 0 ? gridDim.x : dimension == 1 ? gridDim.y : gridDim.z;
}

/// The word of the lane whose index differs from this one's in `bits`.
__device__ __forceinline__ uint32 swap_lanes(uint32 word, uint32 bits) {
  return __shfl_xor_sync(~0U, word, bits);
}

__device__ __forceinline__ uint32 read_lane(uint32 word, uint32 lane) {
  return __shfl_sync(~0U, word, lane);
}

/// Waits until this many of the block's threads have come.
__device__ __forceinline__ void barrier(int threads) {
  asm volatile("bar.sync 0, %0;" ::"r"(threads) : "memory");
}

__device__ __forceinline__ void cluster_barrier() {
  asm volatile("barrier.cluster.arrive;\nbarrier.cluster.wait;" ::: "memory");
}

__device__ __forceinline__ void fence_device() { asm volatile("fence.acq_rel.gpu;" ::: "memory"); }

/// Byte i of the result is the one of the eight, those of `low` first, that nibble i of `which`
/// names.
__device__ __forceinline__ uint32 permute_bytes(uint32 low, uint32 high, uint32 which) {
  return __byte_perm(low, high, which);
}

/// The same shared-memory address in another block of the cluster.
__device__ __forceinline__ void* in_block(void* shared, uint32 rank) {
  void* remote;
  asm("mapa.u64 %0, %1, %2;" : "=l"(remote) : "l"(shared), "r"(rank));
  return remote;
}

/// One array of shared memory for each size that a kernel names.
template <int Bytes>
__device__ __forceinline__ void* shared_array() {
  __shared__ alignas(Bytes < 32768 ? 16 : 1024) uint8 bytes[Bytes];
  return bytes;
}

/// Hides a word's origin, so that the compiler recomputes from it rather than keep what it made of
/// it.
__device__ __forceinline__ void forget(uint32& word) { asm volatile("" : "+r"(word)); }

/// Keeps a product from being contracted with a later sum. An empty statement would stop only the
/// compiler. ptxas removes a split into halves too, but after it has formed its FMAs.
__device__ __forceinline__ uint32 arithmetic_fence(uint32 word) {
  asm("{ .reg .b16 low, high; mov.b32 {low, high}, %0; mov.b32 %0, {low, high}; }" : "+r"(word));
  return word;
}

/// The assembler moves nothing past a branch, even one that is never taken: blocks have one
/// dimension.
__device__ __forceinline__ void end_basic_block() {
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %0, 1; @p exit; }" ::"r"(blockDim.y) : "memory");
}

/// Waits until the stream's earlier work is done and visible, and lets the next kernel set itself
/// up as soon as all of this one's blocks have started.
__device__ __forceinline__ void follow_previous_kernel() {
#if TILERY_DETAIL_SM >= 90
  asm volatile("griddepcontrol.wait;\ngriddepcontrol.launch_dependents;" ::: "memory");
#endif
}

__device__ __forceinline__ void write_line(const char* line) { printf("%s\n", line); }

#else

inline constexpr bool has_clusters = true;

uint32 thread_index();
uint32 block_index(int dimension);
uint32 block_count(int dimension);
uint32 swap_lanes(uint32 word, uint32 bits);
uint32 read_lane(uint32 word, uint32 lane);
void barrier(int threads);
void cluster_barrier();
void* in_block(void* shared, uint32 rank);
void* shared_array(int bytes);
void write_line(const char* line);

template <int Bytes>
void* shared_array() {
  return shared_array(Bytes);
}

inline void fence_device() {}
inline uint32 permute_bytes(uint32 low, uint32 high, uint32 which) {
  uint32 word = 0;
  for (int i = 0; i < 4; ++i) {
    word |= static_cast<uint32>((uint64{high} << 32 | low) >> 8 * (which >> 4 * i & 7) & 0xff)
            << 8 * i;
  }
  return word;
}
inline void forget(uint32& /*word*/) {}
inline uint32 arithmetic_fence(uint32 word) {
  asm("" : "+r"(word));
  return word;
}
inline void end_basic_block() {}
inline void follow_previous_kernel() {}

#endif

/// What a note is about. python/tilery/_report.py has the words for each.
enum class Note : uint8 { wgmma, mma_sync, fma, move, exchange, operand };

/// Leaves a comment in the PTX, from which a ty::Kernel's report is made.
template <Note What, int A, int B = 0, int C = 0>
TILERY_KERNEL void note() {
#if defined(__CUDA_ARCH__) && defined(TILERY_DETAIL_NOTES)
  asm volatile("// tilery note %0 %1 %2 %3" ::"n"(static_cast<int>(What)), "n"(A), "n"(B), "n"(C));
#endif
}

}  // namespace tilery::detail::gpu
