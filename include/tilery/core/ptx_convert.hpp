// The GPU's conversion instructions between float and the narrow floats.
#pragma once

#include <tilery/core/config.hpp>

#if defined(__CUDA_ARCH__)
namespace tilery::detail::ptx {

__device__ __forceinline__ uint16 to_half(float value) {
  uint16 code;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(code) : "f"(value));
  return code;
}

__device__ __forceinline__ float from_half(uint16 code) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(code));
  return value;
}

#if __CUDA_ARCH__ >= 800
// A paired conversion puts its first source in the upper half.
__device__ __forceinline__ uint32 to_half_pair(float low, float high) {
  uint32 word;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  return word;
}

__device__ __forceinline__ uint32 to_bfloat16_pair(float low, float high) {
  uint32 word;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  return word;
}
#endif

#if __CUDA_ARCH__ >= 890
// e5m2 has no such form: its instruction also saturates, where we overflow to infinity.
__device__ __forceinline__ uint8 to_e4m3(float value) {
  uint16 pair;
  asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(0.0F), "f"(value));
  return static_cast<uint8>(pair);
}

__device__ __forceinline__ float from_e4m3(uint8 code) {
  uint32 halves;
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves) : "h"(static_cast<uint16>(code)));
  return from_half(static_cast<uint16>(halves));
}
#endif

}  // namespace tilery::detail::ptx
#endif
