// One pass over a graph, from its inputs on.
#include "plan/analysis.hpp"

#include <algorithm>
#include <cstdlib>

#include "plan/strides.hpp"
#include "runtime/strides.hpp"

namespace tilery::detail {
namespace {

using Kind = Operation::Kind;

NodeFacts facts_of_view(const Graph::Vertex& node, int index, const Dims& source_shape,
                        NodeFacts facts) {
  std::optional<Placement>& memory = facts.memory;
  if (node.kind == Kind::view) {
    facts.offset += node.map.offset(facts.strides);
    facts.strides = node.map.strides(facts.strides);
  } else {
    const auto strides = reshaped_strides(source_shape, facts.strides, node.shape);
    if (!strides) {
      memory.reset();
      facts.base = index;
      facts.offset = 0;
    }
    facts.strides = strides.value_or(row_major_strides(node.shape));
  }
  if (memory) memory = {memory->buffer, memory->dtype, facts.strides, facts.offset};
  return facts;
}

/// `shape` and `strides` are those of its first operand.
Dims strides_of_contraction(const Graph::Vertex& node, const Dims& shape, Dims strides) {
  if (node.kind == Kind::convolution) {
    const std::int64_t pixel = std::abs(strides[shape[3] > 1 ? 3 : 2]);
    const bool channels_last = shape[1] > 1 && strides[1] != 0 && std::abs(strides[1]) < pixel;
    strides = channels_last ? Dims{4, 1, 3, 2} : Dims{4, 3, 2, 1};
  } else if (node.kind == Kind::attention) {
    // Heads and queries keep their order, so that undoing a transpose of them needs no copy.
    for (std::int64_t& stride : strides) stride *= 2;
    strides[3] = 1;
  } else {
    return row_major_strides(node.shape);
  }
  return compact_strides_like(node.shape, {&strides, 1});
}

NodeFacts facts_of_computed(const Graph& graph, const Graph::Vertex& node,
                            std::span<const NodeFacts> earlier) {
  NodeFacts facts;
  facts.base = static_cast<int>(earlier.size());
  if (node.is_contraction()) {
    const int first = node.operands[0];
    facts.strides = strides_of_contraction(node, graph.nodes[first].shape, earlier[first].strides);
    facts.contraction = facts.base;
    // Work on it is then stored, not repeated: a chain of residuals would read all its products.
    facts.cost = cheap_cost + 1;
    return facts;
  }
  const bool same_axes = node.kind != Kind::lookup && node.kind != Kind::external;
  const bool repeatable = node.kind == Kind::pointwise || node.kind == Kind::cast;
  std::vector<Dims> orders;
  for (const int operand : node.operands) {
    if (same_axes) orders.push_back(earlier[operand].strides);
    if (repeatable) facts.cost = std::min(facts.cost + earlier[operand].cost, cheap_cost + 1);
    facts.contraction = std::max(facts.contraction, earlier[operand].contraction);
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

std::vector<NodeFacts> analyze(const Graph& graph, std::span<const ArrayType> arguments) {
  std::vector<NodeFacts> facts;
  facts.reserve(graph.nodes.size());
  for (const Graph::Vertex& node : graph.nodes) {
    const int index = static_cast<int>(facts.size());
    if (node.kind == Kind::input) {
      const Dims& strides = arguments[node.slot].strides;
      facts.push_back({.memory = Placement{node.slot, node.storage, strides},
                       .strides = strides,
                       .base = index});
    } else if (node.is_view()) {
      const int source = node.operands[0];
      facts.push_back(facts_of_view(node, index, graph.nodes[source].shape, facts[source]));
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
