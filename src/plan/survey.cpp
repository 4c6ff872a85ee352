// One pass over a graph, from its inputs on.
#include "plan/survey.hpp"

#include <algorithm>

#include "plan/strides.hpp"
#include "runtime/strides.hpp"

namespace tilery::detail {
namespace {

using Kind = Operation::Kind;

NodeFacts facts_of_view(const Graph::Vertex& node, const Dims& source_shape, NodeFacts facts) {
  std::optional<Placement>& memory = facts.memory;
  if (node.kind == Kind::view) {
    if (memory) memory->offset += node.map.offset(memory->strides);
    facts.strides = node.map.strides(facts.strides);
  } else {
    const auto strides = reshaped_strides(source_shape, facts.strides, node.shape);
    if (!strides) memory.reset();
    facts.strides = strides.value_or(row_major_strides(node.shape));
  }
  if (memory) memory->strides = facts.strides;
  return facts;
}

NodeFacts facts_of_computed(const Graph& graph, const Graph::Vertex& node,
                            std::span<const NodeFacts> earlier) {
  NodeFacts facts;
  const bool same_axes = node.kind != Kind::lookup && node.kind != Kind::external;
  const bool repeatable = node.kind == Kind::pointwise || node.kind == Kind::cast;
  std::vector<Dims> orders;
  for (const int operand : node.operands) {
    if (same_axes) orders.push_back(earlier[operand].strides);
    if (repeatable) facts.cost = std::min(facts.cost + earlier[operand].cost, cheap_cost + 1);
    if (earlier[operand].row_length != 0) facts.row_length = earlier[operand].row_length;
  }
  if (node.kind == Kind::lookup) facts.cost = earlier[node.operands[1]].cost + 1;
  if (node.kind == Kind::reduce && element_count(node.shape) != 0) {
    facts.row_length =
        element_count(graph.nodes[node.operands[0]].shape) / element_count(node.shape);
  }
  facts.strides = compact_strides_like(node.shape, orders);
  return facts;
}

}  // namespace

std::vector<NodeFacts> survey(const Graph& graph, std::span<const ArrayType> arguments) {
  std::vector<NodeFacts> facts;
  facts.reserve(graph.nodes.size());
  for (const Graph::Vertex& node : graph.nodes) {
    if (node.kind == Kind::input) {
      const Dims& strides = arguments[node.slot].strides;
      facts.push_back({Placement{node.slot, node.storage, strides}, strides});
    } else if (node.kind == Kind::view || node.kind == Kind::reshape) {
      const int source = node.operands[0];
      facts.push_back(facts_of_view(node, graph.nodes[source].shape, facts[source]));
    } else {
      facts.push_back(facts_of_computed(graph, node, facts));
    }
  }
  return facts;
}

Dims natural_strides(const Graph::Vertex& node, const NodeFacts& facts) {
  return compact_strides_like(node.shape, {&facts.strides, 1});
}

}  // namespace tilery::detail
