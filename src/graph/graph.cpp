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
  put(reinterpret_cast<std::intptr_t>(vertex.family));
  for (const std::int64_t attribute : vertex.attributes) put(attribute);
  return key;
}

class Numbering {
 public:
  Numbering(Graph& graph, const Graph::Options& options) : graph_(graph), options_(options) {}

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
  std::span<const Term> needed(const Node& node) {
    const std::span<const Term> all = node.operands;
    if (node.kind == Kind::gate) return all.first(1);
    if (node.kind != Kind::applied) return all;
    const auto replace = options_.replaced.find(node.application->name);
    if (replace == options_.replaced.end()) return all.first(1);
    Term& replacement = replacements_[&node];
    if (!replacement) replacement = replace->second(node);
    return {&replacement, 1};
  }

  int add(const Node& node) {
    const auto first = [&] { return numbers_.at(&*needed(node).front()); };
    if (node.kind == Kind::applied) {
      graph_.operators.emplace(node.application->name);
      auto subject = node.operands.end() - std::ssize(node.application->checks);
      for (const NumberCheck& check : node.application->checks) {
        graph_.requirements.push_back({*subject++, check});
      }
      return first();
    }
    if (node.kind == Kind::gate || (node.kind == Kind::check && !options_.checks)) return first();
    Graph::Vertex vertex{node, {}};
    for (const Term& operand : node.operands) vertex.operands.push_back(numbers_.at(&*operand));
    const auto [known, fresh] = distinct_.try_emplace(identity_of(vertex), graph_.nodes.size());
    if (fresh) graph_.nodes.push_back(std::move(vertex));
    if (graph_.nodes.size() > max_graph_nodes) {
      throw_error(Error::Kind::value, "a function may have at most ", max_graph_nodes, " nodes");
    }
    return known->second;
  }

  Graph& graph_;
  const Graph::Options& options_;
  std::unordered_map<const Node*, Term> replacements_;
  std::unordered_map<const Node*, int> numbers_;
  std::unordered_map<std::string, int> distinct_;
};

}  // namespace

Graph::Graph(std::span<const Term> terms, const Options& options) : outputs(terms.size()) {
  // The planner works from the back, and lets small results join the kernels of large ones.
  std::vector<std::size_t> order(terms.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {},
                           [&](std::size_t i) { return element_count(terms[i]->shape); });
  Numbering numbering(*this, options);
  for (const std::size_t i : order) outputs[i] = numbering.number(*terms[i]);
}

}  // namespace tilery::detail
