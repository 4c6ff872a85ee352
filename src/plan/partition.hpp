// Partitions a graph into kernels.
//
// Nodes are visited once, users first. Each is computed inside the kernels that use it if it fits
// there and that costs less than storing it. Otherwise it gets a home in memory, which is written
// by one of those kernels, by an unrelated one of the same shape, or failing both by a new one.
// Kernels run in the reverse of the order in which they were opened, so a writer is valid exactly
// when it was opened after all the readers, and no choice can make a cycle.
//
// A call is run once: in a kernel that does only pointwise work on all of its result, or else in
// one of its own.
#pragma once

#include <optional>
#include <set>
#include <span>
#include <vector>

#include "plan/analysis.hpp"
#include "plan/fusion_group.hpp"

namespace tilery::detail {

struct PartitionInput {
  const Graph& graph;
  std::span<const NodeLayout> layouts;
  std::span<const NodeCost> costs;
  std::span<const StridedArray> outputs;
  int first_temporary = 0;
  bool is_for_gpu = false;
  std::set<int> alone = {};  ///< Nodes that end a call's epilogue, and are stored to one place.
};

struct GraphPartition {
  std::vector<FusionGroup> groups;                 ///< In the order of running.
  std::vector<std::optional<StridedArray>> homes;  ///< Of each node that is read from memory.
  std::map<int, std::vector<int>> results;         ///< By call, those of its results that are read.
  std::vector<std::int64_t> temporaries;           ///< The bytes of each.
};

GraphPartition partition_graph(const PartitionInput& input);

}  // namespace tilery::detail
