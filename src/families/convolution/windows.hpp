// Writes a convolution's image as a pipelined argument.
#pragma once

#include "cuda/pipeline.hpp"

namespace tilery::detail::emitter {

/// Tiles have `rows` windows and `depth` of their elements. Returns the headers that this needs.
std::vector<std::string> add_windows(PipelineWriter& writer, const Program& program,
                                     const Machine& machine, int rows, int depth);

}  // namespace tilery::detail::emitter
