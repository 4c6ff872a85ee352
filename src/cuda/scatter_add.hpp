// The GPU's kernels for a program that is a ScatterAdd.
#pragma once

#include "cuda/candidates.hpp"

namespace tilery::detail::emitter {

std::vector<Candidate> scatter_add_candidates(const Program& program, const Hardware& hardware,
                                              const Loader& load);

}  // namespace tilery::detail::emitter
