// Checks and builds the nodes that move elements. A view of a view is one node.
#include "graph/views.hpp"

#include <algorithm>

#include "graph/terms.hpp"
#include "runtime/message.hpp"

namespace tilery::detail::graph {
namespace {

using Kind = Operation::Kind;

[[noreturn]] void refuse(const auto&... parts) { throw_error(Error::Kind::value, parts...); }

Operation like(const Term& x, Kind kind, const Dims& shape) {
  return {.kind = kind, .type = x->type, .storage = x->storage, .shape = shape};
}

Term view(const Term& x, const Dims& shape, IndexMap map) {
  if (x->kind == Kind::view) return view(x->operands[0], shape, map.then(x->map));
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) map.moves[axis] = {};
  }
  if (shape == x->shape && map == IndexMap::identity(shape)) return x;
  Operation operation = like(x, Kind::view, shape);
  operation.map = std::move(map);
  return Term(Node(std::move(operation), {x}));
}

Dims with_inferred_extent(Dims shape, std::int64_t count) {
  std::int64_t* unknown = std::ranges::find(shape, -1);
  if (unknown == shape.end()) return shape;
  *unknown = 1;
  const std::int64_t known = element_count(shape);
  if (known == 0) refuse("the extent -1 is ambiguous beside an extent of 0");
  *unknown = count / known;
  return shape;
}

}  // namespace

int checked_axis(std::int64_t axis, int rank) {
  const int count = std::max(rank, 1);
  if (axis < -count || axis >= count) {
    refuse("axis must be in [", -count, ", ", count - 1, "] for rank ", rank, ", got ", axis);
  }
  return static_cast<int>(axis < 0 ? axis + count : axis);
}

Dims checked_axes(const Dims& axes, int rank) {
  Dims result;
  for (const std::int64_t given : axes) {
    const int axis = checked_axis(given, rank);
    if (std::ranges::count(result, axis) != 0) refuse("an axis may appear only once, got ", axes);
    result.push_back(axis);
  }
  return result;
}

Dims broadcast_shapes(const Dims& a, const Dims& b) {
  Dims result = a.size() < b.size() ? b : a;
  const Dims& shorter = a.size() < b.size() ? a : b;
  for (int axis = 0; axis < shorter.size(); ++axis) {
    std::int64_t& extent = result[axis + result.size() - shorter.size()];
    if (extent == 1) {
      extent = shorter[axis];
    } else if (shorter[axis] != 1 && shorter[axis] != extent) {
      refuse("shapes must broadcast together, got ", a, " and ", b);
    }
  }
  return result;
}

Term broadcast(const Term& x, const Dims& shape) {
  if (x->shape == shape) return x;
  if (broadcast_shapes(x->shape, shape) != shape) {
    refuse("shape ", x->shape, " must broadcast to ", shape);
  }
  return view(x, shape, IndexMap::broadcast(shape, x->shape));
}

Term reshape(const Term& x, const Dims& shape) {
  const std::int64_t count = element_count(x->shape);
  const Dims result = with_inferred_extent(shape, count);
  if (element_count(result) != count) {
    refuse("the number of elements must not change, got ", x->shape, " to ", shape);
  }
  if (squeezed(result) != squeezed(x->shape)) {
    if (x->kind == Kind::reshape) return reshape(x->operands[0], result);
    return Term(Node(like(x, Kind::reshape, result), {x}));
  }
  IndexMap map{{}, std::vector<std::int64_t>(x->shape.size())};
  int source = 0;
  for (const std::int64_t extent : result) {
    while (extent != 1 && x->shape[source] == 1) ++source;
    map.moves.push_back(extent == 1 ? IndexMap::Move{} : IndexMap::Move{source++, 1});
  }
  return view(x, result, std::move(map));
}

Term permute(const Term& x, const Dims& axes) {
  const int rank = x->shape.size();
  if (axes.size() != rank) refuse("each of the ", rank, " axes must be listed, got ", axes);
  Dims shape;
  IndexMap map{{}, std::vector<std::int64_t>(rank)};
  for (const std::int64_t axis : checked_axes(axes, rank)) {
    shape.push_back(x->shape[static_cast<int>(axis)]);
    map.moves.push_back({static_cast<int>(axis), 1});
  }
  return view(x, shape, std::move(map));
}

Term slice(const Term& x, int axis, std::int64_t start, std::int64_t stop, std::int64_t step) {
  if (x->shape.empty()) refuse("the rank must be 1 or more, got 0");
  if (step == 0) refuse("the step must not be 0");
  const std::int64_t extent = x->shape[axis];
  const std::int64_t back = step < 0 ? 1 : 0;
  const auto bounded = [&](std::int64_t index) {
    return std::clamp(index < 0 ? index + extent : index, -back, extent - back);
  };
  const std::int64_t first = bounded(start);
  const std::int64_t distance = step < 0 ? first - bounded(stop) : bounded(stop) - first;
  step = std::clamp(step, -extent - 1, extent + 1);

  Dims shape = x->shape;
  shape[axis] = distance > 0 ? 1 + ((distance - 1) / std::abs(step)) : 0;
  IndexMap map = IndexMap::identity(x->shape);
  map.moves[axis].step *= step;
  map.origin[axis] = distance > 0 ? first : 0;
  return view(x, shape, std::move(map));
}

Term concat(std::span<const Term> parts, int axis) {
  const Term& first = parts.front();
  if (first->shape.empty()) refuse("the rank must be 1 or more, got 0");
  Operation operation = like(first, Kind::concat, first->shape);
  operation.axis = axis;
  operation.shape[axis] = 0;
  std::vector<Term> operands;
  for (const Term& part : parts) {
    Dims expected = first->shape;
    if (part->shape.size() == expected.size()) expected[axis] = part->shape[axis];
    if (part->shape != expected) {
      refuse("shapes may differ only on axis ", axis, ", got ", first->shape, " and ", part->shape);
    }
    if (part->shape[axis] == 0) continue;
    if (part->storage != operation.storage) operation.storage = operation.type;
    operation.shape[axis] += part->shape[axis];
    operands.push_back(part);
  }
  if (operands.size() <= 1) return operands.empty() ? first : operands[0];
  return Term(Node(std::move(operation), std::move(operands)));
}

Term lookup(const Term& table, const Term& indices, int axis) {
  if (table->shape.empty()) return lookup(reshape(table, {1}), indices, 0);
  Operation operation = like(table, Kind::lookup, {});
  operation.axis = axis;
  operation.map = IndexMap::identity(table->shape);
  auto& moves = operation.map.moves;
  moves.insert(moves.erase(moves.begin() + axis), indices->shape.size(), IndexMap::Move{});

  Dims aligned = indices->shape;
  for (int other = 0; other < table->shape.size(); ++other) {
    if (other > axis) aligned.push_back(1);
    for (const std::int64_t extent : other == axis ? indices->shape : Dims{table->shape[other]}) {
      operation.shape.push_back(extent);
    }
  }
  if (table->shape[axis] == 0) return broadcast(constant(0, table->type), operation.shape);
  Term spread = broadcast(reshape(indices, aligned), operation.shape);
  return Term(Node(std::move(operation), {table, std::move(spread)}));
}

}  // namespace tilery::detail::graph
