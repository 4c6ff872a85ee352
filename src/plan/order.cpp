#include "plan/order.hpp"

#include <algorithm>
#include <utility>

namespace tilery::detail {
namespace {

bool is_call(const Graph::Vertex& node) { return node.kind == Operation::Kind::call; }

/// Depth first from the results, the shallow and then the small ones first.
std::vector<int> by_need(const Graph& graph) {
  std::vector<int> depths;
  for (const Graph::Vertex& node : graph.nodes) {
    int depth = 0;
    for (const int operand : node.operands) depth = std::max(depth, depths[operand]);
    depths.push_back(depth + (is_call(node) ? 1 : 0));
  }
  std::vector<int> roots = graph.outputs;
  std::ranges::stable_sort(roots, {}, [&](int root) {
    return std::pair(depths[root], element_count(graph.nodes[root].shape));
  });
  std::vector<int> order;
  std::vector<bool> seen(graph.nodes.size());
  std::vector<std::pair<int, std::size_t>> path;
  const auto enter = [&](int node) {
    if (!seen[node]) path.emplace_back(node, 0);
    seen[node] = true;
  };
  for (const int root : roots) {
    for (enter(root); !path.empty();) {
      const auto [node, next] = path.back();
      if (next < graph.nodes[node].operands.size()) {
        ++path.back().second;
        enter(graph.nodes[node].operands[next]);
      } else {
        order.push_back(node);
        path.pop_back();
      }
    }
  }
  return order;
}

/// The calls have the even ranks from 2 on, and each other node the odd one after its latest call.
/// A node that depends on no call waits for its first user.
std::vector<int> ranks_of(const Graph& graph, std::span<const int> order) {
  constexpr int unranked = (2 * max_graph_nodes) + 3;
  std::vector<int> ranks(graph.nodes.size(), unranked);
  int calls = 0;
  for (const int node : order) {
    int latest = 0;
    for (const int operand : graph.nodes[node].operands) {
      if (ranks[operand] != unranked) latest = std::max(latest, ranks[operand] | 1);
    }
    if (is_call(graph.nodes[node])) latest = 2 * ++calls;
    if (latest != 0) ranks[node] = latest;
  }
  for (int node = static_cast<int>(ranks.size()) - 1; node >= 0; --node) {
    if (ranks[node] == unranked) ranks[node] = 1;
    for (const int operand : graph.nodes[node].operands) {
      ranks[operand] = std::min(ranks[operand], (ranks[node] - 1) | 1);
    }
  }
  return ranks;
}

}  // namespace

Graph in_running_order(Graph graph) {
  if (std::ranges::none_of(graph.nodes, is_call)) return graph;
  std::vector<int> order = by_need(graph);
  const std::vector<int> ranks = ranks_of(graph, order);
  std::ranges::stable_sort(order, {}, [&](int node) { return ranks[node]; });
  std::vector<int> places(graph.nodes.size());
  std::vector<Graph::Vertex> nodes;
  for (const int node : order) {
    places[node] = static_cast<int>(nodes.size());
    for (int& operand : nodes.emplace_back(std::move(graph.nodes[node])).operands) {
      operand = places[operand];
    }
  }
  graph.nodes = std::move(nodes);
  for (int& output : graph.outputs) output = places[output];
  return graph;
}

}  // namespace tilery::detail
