// Writes the kernel of a matmul or a convolution, with its epilogue.
#pragma once

#include "families/matmul/cuda/blocking.hpp"

namespace tilery::detail::emitter {

/// With several parts, each one's outputs lie `part_stride` elements after the last one's.
GpuCode emit_gemm(const std::string& schedule, const Program& program, const Gemm& gemm,
                  const Blocking& blocking, const Machine& machine, std::int64_t part_stride = 0);

}  // namespace tilery::detail::emitter
