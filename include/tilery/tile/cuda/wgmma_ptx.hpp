// PTX for a warpgroup's tensor cores: wgmma (sm_90a). Elsewhere it is only declared.
#pragma once

#include <tilery/core/array.hpp>
#include <tilery/core/floats.hpp>
#include <tilery/tile/cuda/async.hpp>

namespace tilery::detail::gpu {

inline constexpr bool has_warpgroup_mma = TILERY_DETAIL_SM90A != 0;

#if defined(__CUDA_ARCH__) && TILERY_DETAIL_SM90A

// An asm statement must spell out each accumulator, in its text and in its operands.
// clang-format off
#define TILERY_DETAIL_D4 \
  "%0, %1, %2, %3"
#define TILERY_DETAIL_D8 \
  TILERY_DETAIL_D4 \
  ", %4, %5, %6, %7"
#define TILERY_DETAIL_D16 \
  TILERY_DETAIL_D8 \
  ", %8, %9, %10, %11, %12, %13, %14, %15"
#define TILERY_DETAIL_D32 \
  TILERY_DETAIL_D16 \
  ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define TILERY_DETAIL_D64 \
  TILERY_DETAIL_D32 \
  ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, " \
  "%49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define TILERY_DETAIL_D96 \
  TILERY_DETAIL_D64 \
  ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, %80, " \
  "%81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95"
#define TILERY_DETAIL_D128 \
  TILERY_DETAIL_D96 \
  ", %96, %97, %98, " \
  "%99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, %112, %113, " \
  "%114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
#define TILERY_DETAIL_F4(c, i) c(d[i]), c(d[(i) + 1]), c(d[(i) + 2]), c(d[(i) + 3])
#define TILERY_DETAIL_F8(c, i) TILERY_DETAIL_F4(c, i), TILERY_DETAIL_F4(c, (i) + 4)
#define TILERY_DETAIL_F16(c, i) TILERY_DETAIL_F8(c, i), TILERY_DETAIL_F8(c, (i) + 8)
#define TILERY_DETAIL_F32(c, i) TILERY_DETAIL_F16(c, i), TILERY_DETAIL_F16(c, (i) + 16)
#define TILERY_DETAIL_F64(c, i) TILERY_DETAIL_F32(c, i), TILERY_DETAIL_F32(c, (i) + 32)
#define TILERY_DETAIL_F96(c, i) TILERY_DETAIL_F64(c, i), TILERY_DETAIL_F32(c, (i) + 64)
#define TILERY_DETAIL_F128(c, i) TILERY_DETAIL_F64(c, i), TILERY_DETAIL_F64(c, (i) + 64)

// p0 to p6 are the numbers of the operands that follow the accumulators.
#define TILERY_DETAIL_WGMMA(T_, type, n, count, p0, p1, p2, p3, p4, p5, p6)                        \
  if constexpr (is_same<T, T_> && N == (n) && is_same<Left, uint64>) {                             \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #n "k16.f32." type "." type " {"              \
                 TILERY_DETAIL_D##count "}, %" #p0 ", %" #p1 ", %" #p2 ", 1, 1, %" #p3 ", %" #p4   \
                 ";"                                                                               \
                 : TILERY_DETAIL_F##count("+f", 0) : "l"(a), "l"(b), "n"(+Add), "n"(+AcrossA), "n"(+AcrossB));\
  } else if constexpr (is_same<T, T_> && N == (n)) {                                               \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #n "k16.f32." type "." type " {"              \
                 TILERY_DETAIL_D##count "}, {%" #p0 ", %" #p1 ", %" #p2 ", %" #p3 "}, %" #p4       \
                 ", %" #p5 ", 1, 1, %" #p6 ";"                                                     \
                 : TILERY_DETAIL_F##count("+f", 0)                                                       \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "n"(+Add), "n"(+AcrossB));  \
  }
// The types that cannot be transposed. Integers lack the two operands that may negate a and b.
#define TILERY_DETAIL_WGMMA_ALONG_K(T_, form, signs, c, n, count, p0, p1, p2, p3, p4, p5, p6)      \
  if constexpr (is_same<T, T_> && N == (n) && !is_same<Left, uint64>) {                            \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #n form " {"                                  \
                 TILERY_DETAIL_D##count "}, {%" #p0 ", %" #p1 ", %" #p2 ", %" #p3 "}, %" #p4       \
                 ", %" #p5 signs ";"                                                               \
                 : TILERY_DETAIL_F##count(c, 0)                                                    \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "n"(+Add));                 \
  } else if constexpr (is_same<T, T_> && N == (n)) {                                               \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #n form " {"                                  \
                 TILERY_DETAIL_D##count "}, %" #p0 ", %" #p1 ", %" #p2 signs ";"                   \
                 : TILERY_DETAIL_F##count(c, 0) : "l"(a), "l"(b), "n"(+Add));                      \
  }
#define TILERY_DETAIL_WGMMA_TYPES(...)                                                             \
  TILERY_DETAIL_WGMMA(half, "f16", __VA_ARGS__) TILERY_DETAIL_WGMMA(bfloat16, "bf16", __VA_ARGS__) \
  TILERY_DETAIL_WGMMA_ALONG_K(float, "k8.f32.tf32.tf32", ", 1, 1", "+f", __VA_ARGS__)              \
  TILERY_DETAIL_WGMMA_ALONG_K(float8_e4m3fn, "k32.f32.e4m3.e4m3", ", 1, 1", "+f", __VA_ARGS__)     \
  TILERY_DETAIL_WGMMA_ALONG_K(float8_e5m2, "k32.f32.e5m2.e5m2", ", 1, 1", "+f", __VA_ARGS__)       \
  TILERY_DETAIL_WGMMA_ALONG_K(int8, "k32.s32.s8.s8", "", "+r", __VA_ARGS__)                        \
  TILERY_DETAIL_WGMMA_ALONG_K(uint8, "k32.s32.u8.u8", "", "+r", __VA_ARGS__)
// clang-format on

/// Starts d (64, N) += a (64, 16) * b (16, N). `b` is a descriptor of shared memory, and `a` is one
/// or points to four registers. An operand lies `Across` if K is not its contiguous axis.
/// Without `Add`, it overwrites d. Floats, which are cut to TF32, have a K of 8, and 8-bit
/// elements one of 32. Their operands cannot lie across.
template <class T, int N, bool AcrossA, bool AcrossB, bool Add, class Sum, class Left>
__device__ __forceinline__ void warpgroup_mma(Sum* d, Left a, uint64 b) {
  TILERY_DETAIL_WGMMA_TYPES(8, 4, 4, 5, 6, 7, 8, 9, 10)
  TILERY_DETAIL_WGMMA_TYPES(16, 8, 8, 9, 10, 11, 12, 13, 14)
  TILERY_DETAIL_WGMMA_TYPES(32, 16, 16, 17, 18, 19, 20, 21, 22)
  TILERY_DETAIL_WGMMA_TYPES(64, 32, 32, 33, 34, 35, 36, 37, 38)
  TILERY_DETAIL_WGMMA_TYPES(128, 64, 64, 65, 66, 67, 68, 69, 70)
  TILERY_DETAIL_WGMMA_TYPES(192, 96, 96, 97, 98, 99, 100, 101, 102)
  TILERY_DETAIL_WGMMA_TYPES(256, 128, 128, 129, 130, 131, 132, 133, 134)
}

/// The compiler does not know that wgmma uses its registers later than it is issued. This keeps it
/// from moving their other uses across the fences.
template <class Sum, int N>
__device__ __forceinline__ void pin(Sum (&d)[N]) {
  TILERY_UNROLL
  for (int i = 0; i < N; ++i) {
    if constexpr (is_same<Sum, float>) {
      asm volatile("" : "+f"(d[i])::"memory");
    } else {
      asm volatile("" : "+r"(d[i])::"memory");
    }
  }
}

/// Makes a batch of the products that `issue` starts on accumulators `d`.
template <bool Add, class Sum, int N, class Issue>
__device__ __forceinline__ void start_batch(Sum (&d)[N], const Issue& issue) {
  if constexpr (Add) {
    pin(d);
  } else {
    TILERY_UNROLL
    for (int i = 0; i < N; ++i) {
      if constexpr (is_same<Sum, float>) {
        asm volatile("" : "=f"(d[i]));
      } else {
        asm volatile("" : "=r"(d[i]));
      }
    }
  }
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
  issue();
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/// Waits for all batches but the `Later` last ones.
template <int Later>
__device__ __forceinline__ void await_batches() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Later) : "memory");
}

/// Two warpgroups hand a turn to and fro, through the barriers from 2 on.
__device__ __forceinline__ void await_turn(uint32 warpgroup) {
  asm volatile("bar.sync %0, 256;" ::"r"(2 + warpgroup) : "memory");
}
__device__ __forceinline__ void give_turn(uint32 warpgroup) {
  asm volatile("bar.arrive %0, 256;" ::"r"(2 + warpgroup) : "memory");
}

#elif !TILERY_DETAIL_SM90A

template <class T, int N, bool AcrossA, bool AcrossB, bool Add, class Sum, class Left>
TILERY_KERNEL void warpgroup_mma(Sum* d, Left a, uint64 b);
template <class Sum, int N>
TILERY_KERNEL void pin(Sum (&d)[N]);
template <bool Add, class Sum, int N, class Issue>
TILERY_KERNEL void start_batch(Sum (&d)[N], const Issue& issue);
template <int Later>
TILERY_KERNEL void await_batches() {}
TILERY_KERNEL void await_turn(uint32 /*warpgroup*/) {}
TILERY_KERNEL void give_turn(uint32 /*warpgroup*/) {}

#endif

}  // namespace tilery::detail::gpu
