// A user's kernel in the place of an operator: a call like any other, of a family made for it.
#pragma once

#include <span>
#include <vector>

#include <tilery/plan.hpp>

#include "graph/family.hpp"

namespace tilery::detail {

using Replacements = decltype(PlanOptions::kernels);

std::shared_ptr<const Family> replacement_family(const std::string& name, Replacement kernel);

/// The call of such a family that stands for one use of its operator.
Term replaced(const Node& applied, const Family& family);

/// Tensors as they are, and numbers as bool, int64 or double.
std::vector<KernelArgument> kernel_arguments(std::span<const Value> values);

}  // namespace tilery::detail
