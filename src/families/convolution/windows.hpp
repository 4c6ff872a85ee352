// A convolution's image as the operand of a GEMM on a GPU.
#pragma once

#include "families/convolution/convolution.hpp"
#include "families/matmul/cuda/gemm.hpp"

namespace tilery::detail::emitter {

/// TMA copies them if it can.
Windows windows_of(const Convolution& convolution, const Machine& machine);

}  // namespace tilery::detail::emitter
