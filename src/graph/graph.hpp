// Graph: the nodes that some terms depend on, each distinct one once, with operands before their
// users. The order follows from the structure alone, so equal expressions give equal kernels.
#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "graph/node.hpp"

namespace tilery::detail {

inline constexpr int max_graph_nodes = 1 << 17;

struct Graph {
  /// Never `applied` or `gate`.
  struct Vertex : Operation {
    std::vector<int> operands;
  };

  struct Requirement {
    Term subject;  ///< Of rank 0.
    NumberCheck check;
  };

  using Names = std::set<std::string, std::less<>>;

  /// Each use of an operator in `replaced_names` becomes an external node.
  explicit Graph(std::span<const Term> terms, Names replaced_names = {});

  std::vector<Vertex> nodes;
  std::vector<int> outputs;  ///< The node of each term.
  std::vector<Requirement> requirements;
  Names operators;  ///< All that the terms use.
  Names replaced;
};

}  // namespace tilery::detail
