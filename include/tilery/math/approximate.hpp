// Fast forms for float: one or two special-function instructions on a GPU, where they flush
// subnormals to zero. Doubles, and everything on a CPU, get the accurate function.
#pragma once

#include <tilery/core/config.hpp>
#include <tilery/core/traits.hpp>
#include <tilery/math/arithmetic.hpp>
#include <tilery/math/elementary.hpp>
#include <tilery/math/exponential.hpp>
#include <tilery/math/lanes.hpp>
#include <tilery/math/logarithm.hpp>
#include <tilery/math/periodic.hpp>
#include <tilery/math/ptx.hpp>

namespace tilery::detail::fn {

#if defined(__CUDA_ARCH__)
#define TILERY_DETAIL_ROW(Name, ...)                        \
  struct Approx##Name : Name {                              \
    using Name::operator();                                 \
    __device__ __forceinline__ float operator() __VA_ARGS__ \
  }
#else
#define TILERY_DETAIL_ROW(Name, ...) \
  struct Approx##Name : Name {}
#endif

// clang-format off
TILERY_DETAIL_ROW(Exp, (float x) const { return ptx::exp2(x * float{log2e}); });
TILERY_DETAIL_ROW(Exp2, (float x) const { return ptx::exp2(x); });
TILERY_DETAIL_ROW(Log, (float x) const { return ptx::log2(x) * float{ln2}; });
TILERY_DETAIL_ROW(Log2, (float x) const { return ptx::log2(x); });
TILERY_DETAIL_ROW(Sqrt, (float x) const { return ptx::sqrt(x); });
TILERY_DETAIL_ROW(Rsqrt, (float x) const { return ptx::rsqrt(x); });
TILERY_DETAIL_ROW(Sin, (float x) const { return ptx::sin(x); });
TILERY_DETAIL_ROW(Cos, (float x) const { return ptx::cos(x); });
TILERY_DETAIL_ROW(Tanh, (float x) const { return ptx::tanh(x); });
TILERY_DETAIL_ROW(Sigmoid, (float x) const { return ptx::reciprocal(1 + ApproxExp{}(-x)); });
TILERY_DETAIL_ROW(Div, (float a, float b) const { return a * ptx::reciprocal(b); });
// clang-format on

#undef TILERY_DETAIL_ROW

}  // namespace tilery::detail::fn
