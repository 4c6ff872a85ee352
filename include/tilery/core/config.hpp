// The differences between g++, clang++, nvcc and NVRTC, and the fixed-width integers.
// NVRTC sees no standard header: one alone would cost more than a kernel's whole compilation.
#pragma once

#if defined(__CUDACC__)
/// Marks a function that kernels may call, on either back end.
#define TILERY_KERNEL __host__ __device__ __forceinline__
#else
#define TILERY_KERNEL inline
#endif

#if defined(__CUDA_ARCH__)
// Device code may bind a reference only to an object that lives on the device.
#define TILERY_CONSTANT static constexpr __device__
#define TILERY_UNROLL _Pragma("unroll")
#define TILERY_NO_UNROLL _Pragma("unroll 1")
#else
#define TILERY_CONSTANT inline constexpr
#define TILERY_UNROLL
#define TILERY_NO_UNROLL
#endif

// 1 wherever the standard library exists, which includes both passes of nvcc.
#if defined(__CUDACC_RTC__)
#define TILERY_HOSTED 0
#else
#define TILERY_HOSTED 1
#endif

namespace tilery {

// The same types as <cstdint>'s on 64-bit Linux.
using int8 = signed char;
using int16 = short;
using int32 = int;
using int64 = long;
using uint8 = unsigned char;
using uint16 = unsigned short;
using uint32 = unsigned int;
using uint64 = unsigned long;
static_assert(sizeof(int64) == 8, "tilery needs a platform whose long has 64 bits");

}  // namespace tilery
