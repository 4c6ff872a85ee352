// Decides what fits in one kernel.
#include "plan/fusion_group.hpp"

#include <algorithm>

#include "graph/promotion.hpp"
#include "plan/program.hpp"

namespace tilery::detail {
namespace {

using Kind = Operation::Kind;

/// The distance between neighbours in a row, were the operand row-major.
std::int64_t row_spacing(const Dims& result, const Dims& operand) {
  std::int64_t spacing = 1;
  for (int axis = result.size() - 1; result[axis] == operand[axis]; --axis) spacing *= result[axis];
  return spacing;
}

bool fits_epilogue(Kind kind) {
  return kind != Kind::reduce && kind != Kind::scan && kind != Kind::position &&
         kind != Kind::lookup;
}

}  // namespace

FusionGroup::FusionGroup(const Graph& graph, int root_node)
    : root(root_node),
      domain(graph.nodes[root].shape),
      graph_(&graph),
      frames_{{graph.nodes[root].shape, 0}} {}

std::pair<int, bool> FusionGroup::use(int node, int map) {
  const auto [known, fresh] = numbers_.try_emplace({node, map}, uses.size());
  if (fresh) uses.push_back({node, map});
  return {known->second, fresh};
}

std::optional<int> FusionGroup::admit(int node, int map) {
  const Graph::Vertex& vertex = graph_->nodes[node];
  if (vertex.kind == Kind::view) return domain.intern(domain[map].then(vertex.map));
  if (!vertex.operands.empty() && is_full()) return std::nullopt;
  if (vertex.is_contraction()) return admit_contraction(node, map);
  if (product >= 0 && !fits_epilogue(vertex.kind)) return std::nullopt;
  switch (vertex.kind) {
    case Kind::lookup:
      looks_up = true;
      return map;
    case Kind::reshape:
      return domain.reshaped(map, vertex.shape, graph_->nodes[vertex.operands[0]].shape);
    case Kind::reduce:
      return admit_reduction(vertex, map);
    case Kind::scan:
      if (reduces || scans || domain.idle(map).any()) return std::nullopt;
      [[fallthrough]];
    case Kind::position:
      if (!domain.sweep_along(map, vertex.axis, vertex.shape[vertex.axis])) return std::nullopt;
      scans |= vertex.kind == Kind::scan;
      ordered = true;
      return map;
    case Kind::input:
    case Kind::concat:
    case Kind::external:
      return std::nullopt;
    default:
      return map;
  }
}

std::optional<int> FusionGroup::admit_reduction(const Graph::Vertex& node, int map) {
  const Dims& operand = graph_->nodes[node.operands[0]].shape;
  // The rows and the columns of a square would fit one kernel, but it could read only one well.
  const std::int64_t spacing = row_spacing(node.shape, operand);
  if (scans || (reduces && spacing != row_spacing_)) return std::nullopt;
  const std::optional<int> inner = domain.sweep_reduction(map, node.shape, operand);
  if (!inner) return std::nullopt;
  if (!reduces) frames_.insert(frames_.end(), {{operand, *inner}, {node.shape, map}});
  reduces = true;
  row_spacing_ = spacing;
  ordered |= node.reduction >= Reduction::argmax;
  return inner;
}

std::optional<int> FusionGroup::admit_contraction(int node, int map) {
  if (product >= 0 || reduces || ordered || looks_up || domain.idle(map).any() ||
      !covers(node, map, 0)) {
    return std::nullopt;
  }
  domain.face_along(map);
  product = node;
  return map;
}

bool FusionGroup::covers(int node, int map, std::int64_t row_length) {
  const Domain::AxisSet idle = domain.idle(map);
  if (domain.size(~idle) != element_count(graph_->nodes[node].shape)) return false;
  if (idle.none() || idle == domain.swept()) return true;
  return domain.size(idle) == row_length && domain.sweep(idle);
}

std::optional<int> FusionGroup::align(const Dims& shape) {
  for (const Frame& frame : frames_) {
    if (squeezed(frame.shape) == squeezed(shape)) {
      return domain.reshaped(frame.map, frame.shape, shape);
    }
  }
  const Frame& whole = frames_.front();
  const auto spreads = [](std::int64_t own, std::int64_t other) {
    return own == 1 || own == other;
  };
  if (!std::ranges::equal(shape, whole.shape, spreads)) return std::nullopt;
  return domain.intern(domain[whole.map].then(IndexMap::broadcast(whole.shape, shape)));
}

std::optional<std::pair<int, int>> FusionGroup::align_sum_of_rows(int node) {
  const Graph::Vertex& sum = graph_->nodes[node];
  if (sum.kind != Kind::reduce || sum.reduction != Reduction::sum || !graph::is_real(sum.type)) {
    return std::nullopt;
  }
  const std::int64_t length = element_count(sum.shape);
  if (!reduces || row_spacing_ != 1 || is_full() || length > longest_summed_row ||
      length != domain.size(domain.swept())) {
    return std::nullopt;
  }
  const Dims& operand = graph_->nodes[sum.operands[0]].shape;
  const std::optional<int> inner = align(operand);
  if (!inner || domain.idle(*inner).any() || !covers(sum.operands[0], *inner, 0)) return {};
  const int outer = domain.intern(domain[*inner].then(IndexMap::broadcast(operand, sum.shape)));
  // Its own extent is then that of the swept axes, so it is idle along all the others.
  if ((domain.idle(outer) & domain.swept()).any()) return std::nullopt;
  return std::pair(*inner, outer);
}

}  // namespace tilery::detail
