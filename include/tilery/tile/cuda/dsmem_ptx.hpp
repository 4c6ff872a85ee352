// Words sent between the shared memories of a cluster's blocks (sm_90). Each block counts the bytes
// that arrive, which spares the memory fences that make a full cluster barrier slow. All threads of
// the cluster call begin_dsmem_exchange and await_dsmem_exchange, and may call store_dsmem in
// between.
#pragma once

#include <tilery/tile/cuda/async.hpp>
#include <tilery/tile/cuda/intrinsics.hpp>

namespace tilery::detail::gpu {

#if defined(__CUDA_ARCH__)

__device__ __forceinline__ uint64* dsmem_barrier() {
  __shared__ uint64 barrier;
  return &barrier;
}

/// Returns when every block is ready for its `bytes`.
__device__ __forceinline__ void begin_dsmem_exchange(uint32 bytes) {
  if (thread_index() == 0) {
    init_barrier(dsmem_barrier(), 1);
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  }
  __syncwarp();
  // Only this block's reads of its own shared memory must precede the others' writes. From PTX 8.6
  // a fence can say just that; a full release makes a clustered softmax a tenth slower.
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
  asm volatile(
      "fence.release.sync_restrict::shared::cta.cluster;\n"
      "barrier.cluster.arrive.relaxed.aligned;\nbarrier.cluster.wait.aligned;" ::
          : "memory");
#else
  cluster_barrier();
#endif
  // Bytes that arrive sooner are counted too: the phase cannot end without this arrival.
  if (thread_index() == 0) expect_bytes(dsmem_barrier(), bytes);
}

/// Writes `word` where `own` lies, but in block `rank`.
__device__ __forceinline__ void store_dsmem(uint32* own, uint32 rank, uint32 word) {
  asm volatile(
      "{ .reg .b32 to, box;\n"
      "mapa.shared::cluster.u32 to, %0, %2;\n"
      "mapa.shared::cluster.u32 box, %1, %2;\n"
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 [to], %3, [box]; }" ::"r"(
          shared_address(own)),
      "r"(shared_address(dsmem_barrier())), "r"(rank), "r"(word)
      : "memory");
}

__device__ __forceinline__ void await_dsmem_exchange(int threads) {
  await(dsmem_barrier(), 0);
  barrier(threads);
  if (thread_index() == 0) {
    asm volatile("mbarrier.inval.shared.b64 [%0];" ::"r"(shared_address(dsmem_barrier()))
                 : "memory");
  }
}

#else

inline void begin_dsmem_exchange(uint32 /*bytes*/) { cluster_barrier(); }
inline void store_dsmem(uint32* own, uint32 rank, uint32 word) {
  __builtin_memcpy(in_block(own, rank), &word, sizeof(word));
}
inline void await_dsmem_exchange(int /*threads*/) { cluster_barrier(); }

#endif

}  // namespace tilery::detail::gpu
