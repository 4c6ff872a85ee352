// The GPU's candidates for a matmul, a convolution or attention, apart from any device.
#pragma once

#include "cuda/candidates.hpp"
#include "cuda/contraction/kernel.hpp"

namespace tilery::detail::emitter {

using PipelineLoader = std::function<std::unique_ptr<Executable>(PipelineKernel)>;

std::vector<Candidate> list_contractions(const Program& program, const Machine& machine,
                                         const Loader& load, const PipelineLoader& load_pipeline);

}  // namespace tilery::detail::emitter
