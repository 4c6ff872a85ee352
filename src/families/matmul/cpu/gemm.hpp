// Runs a product of matrices, block by block, with its epilogue.
#pragma once

#include <string>
#include <vector>

#include "cpu/candidates.hpp"
#include "families/matmul/cpu/blocking.hpp"

namespace tilery::detail::evaluator {

/// One for each blocking. `family` starts the name of each schedule.
std::vector<Candidate> gemm_candidates(const std::string& family, const Program& program,
                                       const Matrices& matrices, const InstructionSet& set);

}  // namespace tilery::detail::evaluator
