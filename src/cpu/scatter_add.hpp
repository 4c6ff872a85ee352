// The CPU's routine for a program that is a ScatterAdd.
#pragma once

#include "plan/executable.hpp"

namespace tilery::detail::evaluator {

Candidate scatter_add_candidate(const Program& program);

}  // namespace tilery::detail::evaluator
