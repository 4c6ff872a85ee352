// Runs a script over every tile of its tiling, on OpenMP's threads.
#pragma once

#include <memory>

#include "cpu/candidates.hpp"
#include "cpu/tiling.hpp"

namespace tilery::detail::evaluator {

std::unique_ptr<CpuKernel> make_runner(const Program& program, const Tiling& tiling,
                                       const Routines& routines);

}  // namespace tilery::detail::evaluator
