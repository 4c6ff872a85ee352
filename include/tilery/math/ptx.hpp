// The GPU's arithmetic instructions that C++ cannot name.
#pragma once

#include <tilery/core/config.hpp>

#if defined(__CUDA_ARCH__)
namespace tilery::detail::ptx {

#define TILERY_DETAIL_ROW(name, instruction)        \
  __device__ __forceinline__ float name(float x) {  \
    float y;                                        \
    asm(instruction " %0, %1;" : "=f"(y) : "f"(x)); \
    return y;                                       \
  }
// One special-function instruction each. Without .ftz they would be wrapped in three more.
TILERY_DETAIL_ROW(exp2, "ex2.approx.ftz.f32")
TILERY_DETAIL_ROW(log2, "lg2.approx.ftz.f32")
TILERY_DETAIL_ROW(reciprocal, "rcp.approx.ftz.f32")
TILERY_DETAIL_ROW(sqrt, "sqrt.approx.ftz.f32")
TILERY_DETAIL_ROW(rsqrt, "rsqrt.approx.ftz.f32")
TILERY_DETAIL_ROW(sin, "sin.approx.ftz.f32")
TILERY_DETAIL_ROW(cos, "cos.approx.ftz.f32")
TILERY_DETAIL_ROW(tanh, "tanh.approx.f32")
#undef TILERY_DETAIL_ROW

#if __CUDA_ARCH__ >= 800
__device__ __forceinline__ float maximum(float a, float b) {
  float y;
  asm("max.NaN.f32 %0, %1, %2;" : "=f"(y) : "f"(a), "f"(b));
  return y;
}

__device__ __forceinline__ float minimum(float a, float b) {
  float y;
  asm("min.NaN.f32 %0, %1, %2;" : "=f"(y) : "f"(a), "f"(b));
  return y;
}
#endif

}  // namespace tilery::detail::ptx
#endif
