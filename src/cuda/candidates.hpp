// The GPU's candidates for a Program, apart from any device.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "cuda/emit.hpp"
#include "plan/executable.hpp"

namespace tilery::detail::emitter {

using Loader = std::function<std::unique_ptr<Executable>(Emitted)>;

/// The kernel of a program's first candidate, which has no summed output.
Emitted emit_first(const Program& program, const Hardware& hardware, std::size_t reserved);

/// Runs kernels one after another, on one workspace.
std::unique_ptr<Executable> in_turn(std::vector<std::unique_ptr<Executable>> kernels);

std::vector<Candidate> list_candidates(const Program& program, const Hardware& hardware,
                                       const Loader& load);

}  // namespace tilery::detail::emitter
