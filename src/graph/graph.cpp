// Numbers the nodes under some terms, sharing common subexpressions.
#include "graph/graph.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "runtime/message.hpp"

namespace tilery::detail {
namespace {

using Kind = Operation::Kind;

/// Equal for two vertices exactly when they compute the same thing.
std::string identity_of(const Graph::Vertex& vertex) {
  std::string key;
  const auto put = [&key](auto... fields) {
    const std::array words = {static_cast<std::int64_t>(fields)...};
    key.append(reinterpret_cast<const char*>(words.data()), sizeof(words));
  };
  put(vertex.kind, vertex.type, vertex.storage, vertex.trace, vertex.slot, vertex.axis,
      vertex.pointwise, vertex.reduction, vertex.value.kind(), bits_of(vertex.value),
      vertex.shape.size(), vertex.operands.size());
  for (const std::int64_t extent : vertex.shape) put(extent);
  for (const int operand : vertex.operands) put(operand);
  for (const IndexMap::Move move : vertex.map.moves) put(move.axis, move.step);
  for (const std::int64_t index : vertex.map.origin) put(index);
  if (vertex.is_contraction()) {
    const auto& [stride, padding, dilation, tf32, causal] = vertex.options;
    put(stride[0], stride[1], padding[0], padding[1], dilation[0], dilation[1], tf32, causal);
  }
  if (vertex.application) key += vertex.application->name;
  return key;
}

class Numbering {
 public:
  explicit Numbering(Graph& graph) : graph_(graph) {}

  int number(const Node& root) {
    std::vector<std::pair<const Node*, std::size_t>> path = {{&root, 0}};
    while (!path.empty()) {
      const auto [node, visited] = path.back();
      const std::span<const Term> operands = needed(*node);
      if (numbers_.contains(node)) {
        path.pop_back();
      } else if (visited < operands.size()) {
        ++path.back().second;
        path.emplace_back(&*operands[visited], 0);
      } else {
        numbers_.emplace(node, add(*node));
      }
    }
    return numbers_.at(&root);
  }

 private:
  [[nodiscard]] bool is_replaced(const Node& node) const {
    return graph_.replaced.contains(node.application->name);
  }

  [[nodiscard]] std::span<const Term> needed(const Node& node) const {
    const std::span<const Term> all = node.operands;
    if (node.kind == Kind::gate) return all.first(1);
    if (node.kind != Kind::applied) return all;
    if (!is_replaced(node)) return all.first(1);
    return all.first(all.size() - node.application->checks.size()).subspan(1);
  }

  int add(const Node& node) {
    Graph::Vertex vertex{node, {}};
    for (const Term& operand : needed(node)) vertex.operands.push_back(numbers_.at(&*operand));
    if (node.kind == Kind::gate) return vertex.operands[0];
    if (node.kind == Kind::applied) {
      graph_.operators.emplace(node.application->name);
      auto subject = node.operands.end() - std::ssize(node.application->checks);
      for (const NumberCheck& check : node.application->checks) {
        graph_.requirements.push_back({*subject++, check});
      }
      if (!is_replaced(node)) return vertex.operands[0];
      vertex.kind = Kind::external;
      vertex.storage = node.application->dtype;
    }
    const auto [known, fresh] = distinct_.try_emplace(identity_of(vertex), graph_.nodes.size());
    if (fresh) graph_.nodes.push_back(std::move(vertex));
    if (graph_.nodes.size() > max_graph_nodes) {
      throw_error(Error::Kind::value, "a function may have at most ", max_graph_nodes, " nodes");
    }
    return known->second;
  }

  Graph& graph_;
  std::unordered_map<const Node*, int> numbers_;
  std::unordered_map<std::string, int> distinct_;
};

}  // namespace

Graph::Graph(std::span<const Term> terms, Names replaced_names)
    : outputs(terms.size()), replaced(std::move(replaced_names)) {
  // The planner works from the back, and lets small results join the kernels of large ones.
  std::vector<std::size_t> order(terms.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {},
                           [&](std::size_t i) { return element_count(terms[i]->shape); });
  Numbering numbering(*this);
  for (const std::size_t i : order) outputs[i] = numbering.number(*terms[i]);
}

}  // namespace tilery::detail
