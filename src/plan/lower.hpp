// Writes a group of nodes as the steps and arrays that a back end takes.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "plan/execution_plan.hpp"
#include "plan/partition.hpp"

namespace tilery::detail {

struct LoweringContext {
  std::string name;
  const Graph& graph;
  std::span<const NodeLayout> layouts;
  const GraphPartition& partition;
};

/// One stage, or two if the group set rows aside for a reduction that then went elsewhere. Nothing
/// if the group's work cannot be the epilogue of its call.
std::optional<std::vector<Stage>> lower(const LoweringContext& context, const FusionGroup& group);

}  // namespace tilery::detail
