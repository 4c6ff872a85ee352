// The ways to run a program that starts from a contraction.
#pragma once

#include <vector>

#include "cpu/routines.hpp"
#include "plan/executable.hpp"

namespace tilery::detail::evaluator {

std::vector<Candidate> list_contraction_candidates(const Program& program,
                                                   const InstructionSet& set);

}  // namespace tilery::detail::evaluator
