// Writes a program's steps as the epilogue of kernels/matmul.hpp.
#pragma once

#include <string>

#include "families/matmul/cuda/blocking.hpp"

namespace tilery::detail::emitter {

/// With several parts, each one's outputs lie `part_stride` elements after the last one's.
std::string emit_epilogue(PipelineWriter& writer, const Program& program, const Gemm& gemm,
                          const Blocking& blocking, const Machine& machine,
                          std::int64_t part_stride);

}  // namespace tilery::detail::emitter
