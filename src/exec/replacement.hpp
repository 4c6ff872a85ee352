// What a user's kernel receives when it takes an operator's place.
#pragma once

#include <span>
#include <vector>

#include <tilery/plan.hpp>

namespace tilery::detail {

/// Tensors as they are, and numbers as bool, int64 or double.
std::vector<KernelArgument> kernel_arguments(std::span<const Value> values);

}  // namespace tilery::detail
