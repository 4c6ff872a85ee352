// Runs a script over every tile of its tiling, on OpenMP's threads.
#pragma once

#include <memory>

#include "cpu/routines.hpp"
#include "cpu/tiling.hpp"
#include "plan/executable.hpp"

namespace tilery::detail::evaluator {

std::unique_ptr<Executable> make_runner(const Program& program, const Tiling& tiling,
                                        const Routines& routines);

/// cpu_candidates, for any instruction set that this processor has.
std::vector<Candidate> list_candidates(const Program& program, const InstructionSet& set);

}  // namespace tilery::detail::evaluator
