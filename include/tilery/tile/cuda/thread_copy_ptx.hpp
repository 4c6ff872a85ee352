// PTX for a thread's asynchronous copies to shared memory (sm_80). Outside device code these are
// only declared, as in intrinsics.hpp.
#pragma once

#include <tilery/tile/cuda/async.hpp>
#include <tilery/tile/cuda/intrinsics.hpp>

namespace tilery::detail::gpu {

#if defined(__CUDA_ARCH__)

/// Starts to copy 4, 8 or 16 aligned bytes. If they are not `present`, writes zeros, and `from` may
/// be any number.
template <int Bytes>
__device__ __forceinline__ void copy_async(void* to, uint64 from, bool present) {
#define TILERY_DETAIL_COPY(cache)                                                             \
  asm volatile("{ .reg .pred absent; setp.eq.u32 absent, %3, 0; cp.async." cache              \
               ".shared.global.L2::128B [%0], [%1], %2, absent; }" ::"r"(shared_address(to)), \
               "l"(from), "n"(Bytes), "r"(static_cast<uint32>(present))                       \
               : "memory")
  // Only the widest copy can pass the L1 cache by.
  if constexpr (Bytes == 16) {
    TILERY_DETAIL_COPY("cg");
  } else {
    TILERY_DETAIL_COPY("ca");
  }
#undef TILERY_DETAIL_COPY
}

/// Returns at once. The arrival comes when all of this thread's earlier copies have landed.
__device__ __forceinline__ void arrive_after_copies(uint64* barrier) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(shared_address(barrier))
               : "memory");
}

/// Waits for this thread's copies.
__device__ __forceinline__ void finish_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

template <class Word>
__device__ __forceinline__ Word read_global(uint64 from) {
  return __ldca(reinterpret_cast<const Word*>(from));
}

/// The word of member `which` of this lane's group of `Lanes` neighbours.
template <int Lanes, class Word>
__device__ __forceinline__ Word read_in_group(Word word, int which) {
  return __shfl_sync(~0U, word, which, Lanes);
}

#else

void copy_async(void* to, uint64 from, bool present, int bytes);
void arrive_after_copies(uint64* barrier);
void finish_copies();
uint64 read_in_group(uint64 word, int which, int lanes);

template <int Bytes>
void copy_async(void* to, uint64 from, bool present) {
  copy_async(to, from, present, Bytes);
}

template <class Word>
Word read_global(uint64 from) {
  Word word;
  __builtin_memcpy(&word, __builtin_bit_cast(const void*, from), sizeof(Word));
  return word;
}

template <int Lanes, class Word>
Word read_in_group(Word word, int which) {
  return static_cast<Word>(read_in_group(word, which, Lanes));
}

#endif

}  // namespace tilery::detail::gpu
