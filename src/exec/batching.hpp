// Runs many independent pointwise updates, such as an optimiser's, as a few launches on a GPU.
#pragma once

#include <map>

#include "plan/execution_plan.hpp"
#include "plan/launch.hpp"

namespace tilery::detail {

/// Brings the stages of each batch together, and marks them. Gives each batch's launch, by its
/// first stage, whose numbers are followed by those of the others.
std::map<int, Launch> form_batches(ExecutionPlan& plan);

}  // namespace tilery::detail
