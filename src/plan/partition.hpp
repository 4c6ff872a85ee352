// Cuts a graph into kernels.
//
// Nodes are visited once, users first. Each is computed inside the kernels that use it if it fits
// there and that repeats little work. Otherwise it gets a home in memory, which is written by one
// of those kernels, by an unrelated one of the same shape, or failing both by a new one. Kernels
// run in the reverse of the order in which they were opened, so a writer is valid exactly when it
// was opened after all the readers, and no choice can make a cycle.
//
// A contraction is computed once: in a kernel that does only pointwise work on all of it, or else
// in one of its own. Its factors are always read from memory.
#pragma once

#include <optional>
#include <set>
#include <span>
#include <vector>

#include "plan/analysis.hpp"
#include "plan/fusion_group.hpp"

namespace tilery::detail {

struct GraphPartition {
  std::vector<FusionGroup> groups;              ///< In the order of running.
  std::vector<std::optional<Placement>> homes;  ///< Of each node that is read from memory.
  std::vector<std::int64_t> temporaries;        ///< The bytes of each.
};

/// Temporaries are numbered from `first_temporary`. Only with `sums_rows` may a store be summed.
/// The contractions in `alone` get no epilogue.
GraphPartition partition_graph(const Graph& graph, std::span<const NodeFacts> facts,
                               std::span<const Placement> outputs, int first_temporary,
                               bool sums_rows, const std::set<int>& alone);

}  // namespace tilery::detail
