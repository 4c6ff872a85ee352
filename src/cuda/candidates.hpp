// The GPU's candidates for a Program, apart from any device.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "cuda/emit.hpp"
#include "plan/executable.hpp"

namespace tilery::detail::emitter {

using Loader = std::function<std::unique_ptr<Executable>(Emitted)>;

std::vector<Candidate> list_candidates(const Program& program, const Hardware& hardware,
                                       const Loader& load);

}  // namespace tilery::detail::emitter
