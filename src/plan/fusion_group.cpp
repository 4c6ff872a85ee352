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

/// A schedule that streams its rows computes each round's operand from memory again, so a kernel's
/// work grows as the square of its rounds. A layer norm with its backward pass needs four.
constexpr int most_rounds = 6;

bool indexes_elements(Kind kind) {
  return kind == Kind::position || kind == Kind::lookup || kind == Kind::check ||
         kind == Kind::concat;
}

}  // namespace

bool is_sum_of_rows(const Graph& graph, int node) {
  const Graph::Vertex& sum = graph.nodes[node];
  return sum.kind == Kind::reduce && sum.reduction == Reduction::sum && graph::is_real(sum.type) &&
         element_count(sum.shape) <= longest_summed_row;
}

FusionGroup::FusionGroup(const Graph& graph, int root_node)
    : root(root_node),
      domain(graph.nodes[root].shape),
      graph_(&graph),
      anchors_{{graph.nodes[root].shape, 0}} {}

std::pair<int, bool> FusionGroup::use(int node, int map) {
  const auto [known, fresh] = numbers_.try_emplace({node, map}, uses.size());
  if (fresh) uses.push_back({node, map});
  return {known->second, fresh};
}

std::optional<int> FusionGroup::admit(const Use& use, int epilogue_of) {
  const int map = use.map;
  const Graph::Vertex& node = graph_->nodes[use.node];
  if (node.kind == Kind::view) return domain.intern(domain[map].then(node.map));
  if (node.kind == Kind::call) {
    if (!admit_call(use.node, map, use.node)) return std::nullopt;
    domain.face_along(map);
    return map;
  }
  if (!node.operands.empty() && is_full()) return std::nullopt;
  if (epilogue_of >= 0 && !admit_call(epilogue_of, map, use.node)) return std::nullopt;
  const bool folds = node.kind == Kind::reduce || node.kind == Kind::scan;
  if (call >= 0 && (folds || indexes_elements(node.kind))) return std::nullopt;
  // Outside a part of a concatenation there are only arbitrary values, which these must not act on.
  const bool acts = folds || node.kind == Kind::lookup || node.kind == Kind::check;
  if (acts && !domain[map].stays_inside(domain.extents(), node.shape)) return std::nullopt;
  indexes |= indexes_elements(node.kind);
  switch (node.kind) {
    case Kind::reshape:
      return domain.reshaped(map, node.shape, graph_->nodes[node.operands[0]].shape);
    case Kind::reduce:
      return use.rounds < most_rounds ? admit_reduction(node, map) : std::nullopt;
    case Kind::scan:
      if (reduces || scans || domain.idle(map).any() ||
          !domain.scan_along(map, node.axis, node.shape[node.axis])) {
        return std::nullopt;
      }
      scans = ordered = true;
      return map;
    case Kind::input:
    case Kind::result:
      return std::nullopt;
    default:
      return map;
  }
}

bool FusionGroup::may_fold(int node, int map, std::int64_t row_length) const {
  if (call >= 0 || scans) return false;
  if (graph_->nodes[node].kind == Kind::scan) return !reduces;
  return !reduces || domain.size(domain.idle(map)) == row_length;
}

std::optional<int> FusionGroup::part_map(int node, int map, int part, std::int64_t start) {
  const int axis = graph_->nodes[node].axis;
  const std::int64_t extent = graph_->nodes[part].shape[axis];
  IndexMap shifted = domain[map];
  shifted.origin[axis] -= start;
  const Reach reached = shifted.reach(domain.extents(), axis);
  if (reached.end <= 0 || reached.begin >= extent) return std::nullopt;
  if (extent == 1) {
    shifted.origin[axis] = 0;
    for (IndexMap::Move& move : shifted.moves) move = move.axis == axis ? IndexMap::Move{} : move;
  }
  return domain.intern(std::move(shifted));
}

std::optional<int> FusionGroup::admit_reduction(const Graph::Vertex& node, int map) {
  const Dims& operand = graph_->nodes[node.operands[0]].shape;
  // The rows and the columns of a square would fit one kernel, but it could read only one well.
  const std::int64_t spacing = row_spacing(node.shape, operand);
  if (scans || (reduces && spacing != row_spacing_)) return std::nullopt;
  const std::optional<int> inner = domain.enter_reduction(map, node.shape, operand);
  if (!inner) return std::nullopt;
  if (anchors_.size() == 1) anchors_.insert(anchors_.end(), {{operand, *inner}, {node.shape, map}});
  reduces = true;
  row_spacing_ = spacing;
  ordered |= node.reduction >= Reduction::argmax;
  return inner;
}

/// `map` is onto `through`, which is the call or has as many elements.
bool FusionGroup::admit_call(int node, int map, int through) {
  if ((call >= 0 && call != node) || reduces || ordered || indexes || domain.idle(map).any() ||
      !covers(through, map, 0)) {
    return false;
  }
  call = node;
  return true;
}

bool FusionGroup::covers(int node, int map, std::int64_t row_length) {
  const Domain::AxisSet idle = domain.idle(map);
  const Dims& shape = graph_->nodes[node].shape;
  if (domain.size(~idle) != element_count(shape) ||
      !domain[map].stays_inside(domain.extents(), shape) ||
      domain[map].may_overlap(domain.extents())) {
    return false;
  }
  if (idle.none() || idle == domain.reduced()) return true;
  return domain.size(idle) == row_length && domain.reduce_along(idle);
}

std::optional<int> FusionGroup::align(const Dims& shape, std::int64_t row_length) {
  for (const Anchor& anchor : anchors_) {
    if (squeezed(anchor.shape) == squeezed(shape)) {
      return domain.reshaped(anchor.map, anchor.shape, shape);
    }
  }
  const Anchor& whole = anchors_.front();
  const auto spreads = [](std::int64_t own, std::int64_t other) {
    return own == 1 || own == other;
  };
  // A norm's statistics have its rank, and its result may have been flattened since.
  Dims full = whole.shape;
  if (!std::ranges::equal(shape, full, spreads)) {
    if (shape.empty() || shape.back() != 1) return std::nullopt;
    full = shape;
    full[full.size() - 1] = row_length;
    if (element_count(full) != element_count(whole.shape)) return std::nullopt;
  }
  const std::optional<int> map =
      full == whole.shape ? whole.map : domain.reshaped(whole.map, whole.shape, full);
  if (!map) return std::nullopt;
  return domain.intern(domain[*map].then(IndexMap::broadcast(full, shape)));
}

void FusionGroup::expect_rows(std::int64_t length) {
  Domain::AxisSet axes;
  for (int axis = domain.extents().size() - 1; axis >= 0 && domain.size(axes) < length; --axis) {
    axes.set(axis);
  }
  reduces = domain.size(axes) == length && domain.reduce_along(axes);
  row_spacing_ = 1;
}

std::optional<std::pair<int, int>> FusionGroup::align_sum_of_rows(int node) {
  const Graph::Vertex& sum = graph_->nodes[node];
  if (!reduces || row_spacing_ != 1 || is_full() ||
      element_count(sum.shape) != domain.size(domain.reduced())) {
    return std::nullopt;
  }
  const Dims& operand = graph_->nodes[sum.operands[0]].shape;
  const std::optional<int> inner = align(operand);
  if (!inner || domain.idle(*inner).any() || !covers(sum.operands[0], *inner, 0)) return {};
  const int outer = domain.intern(domain[*inner].then(IndexMap::broadcast(operand, sum.shape)));
  // Its own extent is then that of the reduced axes, so it is idle along all the others.
  if ((domain.idle(outer) & domain.reduced()).any()) return std::nullopt;
  return std::pair(*inner, outer);
}

}  // namespace tilery::detail
