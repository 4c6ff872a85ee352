// PTX for a warp's matrix unit (sm_80). Outside device code it is only declared, as in
// intrinsics.hpp.
#pragma once

#include <tilery/core/array.hpp>
#include <tilery/core/floats.hpp>
#include <tilery/tile/cuda/async.hpp>

namespace tilery::detail::gpu {

#if defined(__CUDA_ARCH__)

inline constexpr bool has_warp_mma = __CUDA_ARCH__ >= 800;

/// Reads N blocks of 8 by 8 16-bit elements, transposed. Lane 8i + r gives row r of block i.
template <int N>
__device__ __forceinline__ Array<uint32, N> load_blocks(const void* row) {
  Array<uint32, N> w;
  if constexpr (N == 4) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3])
                 : "r"(shared_address(row))
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];"
                 : "=r"(w[0]), "=r"(w[1])
                 : "r"(shared_address(row))
                 : "memory");
  }
  return w;
}

/// d (16, 8) += a (16, 16) * b (16, 8).
template <class T>
__device__ __forceinline__ void warp_mma(float* d, Array<uint32, 4> a, Array<uint32, 2> b) {
#define TILERY_DETAIL_MMA(type)                                                       \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                 \
               ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])                       \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))
  if constexpr (is_same<T, half>) {
    TILERY_DETAIL_MMA("f16");
  } else {
    TILERY_DETAIL_MMA("bf16");
  }
#undef TILERY_DETAIL_MMA
}

#else

inline constexpr bool has_warp_mma = true;

template <int N>
Array<uint32, N> load_blocks(const void* row);
template <class T>
void warp_mma(float* d, Array<uint32, 4> a, Array<uint32, 2> b);

#endif

}  // namespace tilery::detail::gpu
