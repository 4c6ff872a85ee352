// Runs a script over every tile of its schedule, on OpenMP's threads.
#pragma once

#include <memory>

#include "cpu/routines.hpp"
#include "cpu/schedule.hpp"
#include "plan/executable.hpp"

namespace tilery::detail::evaluator {

std::unique_ptr<Executable> make_runner(const Program& program, const Schedule& schedule,
                                        const Routines& routines);

/// cpu_candidates, for any instruction set that this processor has.
std::vector<Candidate> list_candidates(const Program& program, const InstructionSet& set);

}  // namespace tilery::detail::evaluator
