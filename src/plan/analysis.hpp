// What can be said of each node of a graph before it is cut.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "graph/graph.hpp"
#include "plan/placement.hpp"

namespace tilery::detail {

struct NodeFacts {
  std::optional<Placement> memory;  ///< For an input, and for what strides can show of one.
  Dims strides;                     ///< Those that eager PyTorch would give the value.
  int cost = 1;                     ///< Of computing it again from memory and row statistics.
  std::int64_t row_length = 0;      ///< Of the latest reduction that it depends on.
  int contraction = -1;             ///< The latest that it is or depends on.
  /// If that node lies in memory with its own `strides`, this one lies `offset` further on with
  /// these. Only a view has a base other than itself.
  int base = 0;
  std::int64_t offset = 0;
};

/// Values that cost no more than this are computed wherever they are needed. The bound on repeated
/// work is also what keeps planning linear.
inline constexpr int cheap_cost = 48;

/// `arguments` has an entry for each slot.
std::vector<NodeFacts> analyze(const Graph& graph, std::span<const ArrayType> arguments);

/// Compact, in the memory order of the inputs.
Dims natural_strides(const Graph::Vertex& node, const NodeFacts& facts);

}  // namespace tilery::detail
