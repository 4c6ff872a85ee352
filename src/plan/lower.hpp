// Writes a group of nodes as the steps and operands that a back end takes.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "plan/execution_plan.hpp"
#include "plan/partition.hpp"

namespace tilery::detail {

struct LoweringContext {
  std::string_view name;
  const Graph& graph;
  std::span<const NodeFacts> facts;
  std::span<const std::optional<Placement>> homes;
  std::span<const int> alignments;  ///< Of each buffer.
};

/// One program, or two if the group set rows aside for a reduction that then went elsewhere.
/// Nothing if the group's work cannot be the epilogue of its contraction.
std::optional<std::vector<ProgramCall>> lower(const LoweringContext& context,
                                              const FusionGroup& group);

ExternalCall lower_external(const LoweringContext& context, int node);

}  // namespace tilery::detail
