// Graph: the nodes that some terms depend on, each distinct one once, with operands before their
// users. The order follows from the structure alone, so equal expressions give equal kernels.
#pragma once

#include <map>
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

  struct Options {
    /// Each use of an operator that is named here becomes what the function makes of its node.
    std::map<std::string, std::function<Term(const Node& applied)>, std::less<>> replaced = {};
    /// Whether `check` nodes stay. A CPU needs none, since it meets `requirements` before it
    /// starts.
    bool checks = false;
  };

  explicit Graph(std::span<const Term> terms) : Graph(terms, Options{}) {}
  Graph(std::span<const Term> terms, const Options& options);

  std::vector<Vertex> nodes;
  std::vector<int> outputs;  ///< The node of each term.
  std::vector<Requirement> requirements;
  Names operators;  ///< All that the terms use.
};

}  // namespace tilery::detail
