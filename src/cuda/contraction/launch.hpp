// Runs a PipelineKernel on a GPU.
#pragma once

#include <memory>

#include "cuda/contraction/kernel.hpp"
#include "plan/executable.hpp"

namespace tilery::detail::emitter {

std::unique_ptr<Executable> load_pipeline(PipelineKernel kernel, int device);

}  // namespace tilery::detail::emitter
