// A product of few rows is bound by reading its weights. Its blocks start while the kernel before
// it still runs, and can ask for those at once: what the L2 cache holds is never stale.
#pragma once

#include <tilery/core/config.hpp>
#include <tilery/tile/cuda/features.hpp>

namespace tilery::detail::kernels {

/// Block n brings the nth `share` of the first `bytes` into the cache. All are multiples of 16.
TILERY_KERNEL void prefetch_weights([[maybe_unused]] const uint8* weights,
                                    [[maybe_unused]] int64 bytes, [[maybe_unused]] int64 share) {
#if defined(__CUDA_ARCH__) && TILERY_DETAIL_SM >= 90
  constexpr int piece = 16384;
  const int64 first = blockIdx.x * share;
  const int64 end = first + share < bytes ? first + share : bytes;
  const int64 own = first + int64{threadIdx.x} * piece;
  if (own >= end) return;
  const auto size = static_cast<uint32>(end - own < piece ? end - own : piece);
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(weights + own), "r"(size));
#endif
}

}  // namespace tilery::detail::kernels
