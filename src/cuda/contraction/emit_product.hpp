// Writes the kernel of a matmul or a convolution, with its epilogue.
#pragma once

#include "cuda/contraction/blocking.hpp"

namespace tilery::detail::emitter {

/// With several parts, each one's outputs lie `part_stride` elements after the last one's.
PipelineKernel emit_product(const Program& program, const Product& product,
                            const Blocking& blocking, const Machine& machine,
                            std::int64_t part_stride = 0);

}  // namespace tilery::detail::emitter
