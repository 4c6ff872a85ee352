// Bounds the workspace of a value that is found for every row and then reduced over all of them,
// as cross entropy's losses are. The two kernels take turns on strips of rows, and a third joins
// the strips' results in order.
#pragma once

#include <cstdint>

#include "plan/execution_plan.hpp"

namespace tilery::detail {

/// The temporaries that now hold one strip shrink, and some are added.
void cut_into_strips(ExecutionPlan& plan, std::int64_t workspace_limit);

}  // namespace tilery::detail
