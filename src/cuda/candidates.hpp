// The GPU's candidates for a Program, apart from any device.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "cuda/emit.hpp"
#include "plan/executable.hpp"

namespace tilery::detail::emitter {

/// Several threads may call one at once.
using Loader = std::function<std::unique_ptr<Executable>(GpuCode)>;

/// The kernel of a program's first candidate, which has no summed output.
GpuCode emit_first(const Program& program, const Hardware& hardware, std::size_t reserved);

/// Runs `count` kernels one after another, on one workspace. They are built side by side.
std::unique_ptr<Executable> sequence(
    std::size_t count, const std::function<std::unique_ptr<Executable>(std::size_t)>& build);

std::vector<Candidate> list_candidates(const Program& program, const Hardware& hardware,
                                       const Loader& load);

}  // namespace tilery::detail::emitter
