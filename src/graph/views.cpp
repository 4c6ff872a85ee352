// Checks and builds the nodes that move elements. A view of a view is one node.
#include "graph/views.hpp"

#include <algorithm>
#include <array>
#include <optional>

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

/// Whether a part is all zeros. Those fit any dtype, so they have no say in a result's storage.
bool is_zero(const Term& x) {
  const Term& source = x->kind == Kind::view ? x->operands[0] : x;
  return source->kind == Kind::constant && bits_of(source->value) == 0;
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

/// The indices that a slice takes.
struct Range {
  std::int64_t first = 0;
  std::int64_t count = 0;
  std::int64_t step = 1;
};

Range range_of(const Term& x, int axis, std::int64_t start, std::int64_t stop, std::int64_t step) {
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
  if (distance <= 0) return {0, 0, step};
  return {first, 1 + ((distance - 1) / std::abs(step)), step};
}

/// Adds x[begin:end] to `parts`. It looks through an earlier assignment along the same axis, so
/// that a run of assignments is one concatenation, and no value in between need be stored.
void add_remainder(std::vector<Term>& parts, const Term& x, int axis, std::int64_t begin,
                   std::int64_t end, std::string_view assignment) {
  constexpr std::size_t most_parts = 64;  // which keeps a long run's graph linear in its length
  // Any other operator's record must stay in the graph, for its checks and for a user's kernel.
  const bool assigned = x->kind == Kind::applied && x->application->name == assignment &&
                        x->application->checks.empty();
  const Term& joined = assigned ? x->operands[0] : x;
  if (joined->kind != Kind::concat || joined->axis != axis ||
      joined->operands.size() > most_parts) {
    return parts.push_back(slice(x, axis, begin, end, 1));
  }
  for (const Term& part : joined->operands) {
    if (end > 0) parts.push_back(slice(part, axis, std::max<std::int64_t>(begin, 0), end, 1));
    begin -= part->shape[axis];
    end -= part->shape[axis];
  }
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
  const Range range = range_of(x, axis, start, stop, step);
  IndexMap map = IndexMap::identity(x->shape);
  map.moves[axis].step *= range.step;
  map.origin[axis] = range.first;
  return view(x, with_extent(x->shape, axis, range.count), std::move(map));
}

Term windows(const Term& x, int axis, std::int64_t size, std::int64_t step, std::int64_t dilation) {
  if (x->shape.empty()) refuse("the rank must be 1 or more, got 0");
  const std::int64_t extent = x->shape[axis];
  if (step < 1) refuse("the step must be 1 or more, got ", step);
  if (size < 1 || extent == 0 || size - 1 > (extent - 1) / dilation) {
    refuse("a window must have 1 to ", extent, " elements, got ", size);
  }
  step = std::min(step, extent);
  Dims shape = with_extent(x->shape, axis, ((extent - 1 - ((size - 1) * dilation)) / step) + 1);
  shape.push_back(size);
  IndexMap map = IndexMap::identity(x->shape);
  map.moves[axis].step *= step;
  map.moves.push_back({axis, dilation});
  return view(x, shape, std::move(map));
}

Term transposed(const Term& x) {
  const int rank = x->shape.size();
  return permute(x, order_moving(rank, rank - 1, rank - 2));
}

Term reversed(const Term& x, int axis) { return slice(x, axis, -1, -x->shape[axis] - 1, -1); }

Dims with_new_axis(const Dims& shape, int axis) {
  Dims result = std::span(shape.begin(), axis);
  result.push_back(1);
  for (; axis < shape.size(); ++axis) result.push_back(shape[axis]);
  return result;
}

Dims with_extent(Dims shape, int axis, std::int64_t extent) {
  shape[axis] = extent;
  return shape;
}

Dims every_axis(int rank) {
  Dims axes;
  for (int axis = 0; axis < rank; ++axis) axes.push_back(axis);
  return axes;
}

Dims order_moving(int rank, int from, int to) {
  Dims order;
  for (int axis = 0; axis < rank; ++axis) {
    if (axis != from) order.push_back(axis);
  }
  return with_extent(with_new_axis(order, to), to, from);
}

Term positions_along(const Dims& shape, int axis) {
  return reshape(positions(shape[axis]),
                 with_extent(Dims::filled(shape.size(), 1), axis, shape[axis]));
}

Term concat(std::span<const Term> parts, int axis) {
  const Term& first = parts.front();
  if (first->shape.empty()) refuse("the rank must be 1 or more, got 0");
  Operation operation = like(first, Kind::concat, first->shape);
  operation.axis = axis;
  operation.shape[axis] = 0;
  std::vector<Term> operands;
  std::optional<DType> storage;
  for (const Term& part : parts) {
    Dims expected = first->shape;
    if (part->shape.size() == expected.size()) expected[axis] = part->shape[axis];
    if (part->shape != expected) {
      refuse("shapes may differ only on axis ", axis, ", got ", first->shape, " and ", part->shape);
    }
    if (part->shape[axis] == 0) continue;
    if (!is_zero(part)) {
      storage = storage.value_or(part->storage) == part->storage ? part->storage : operation.type;
    }
    operation.shape[axis] += part->shape[axis];
    operands.push_back(part);
  }
  operation.storage = storage.value_or(operation.type);
  if (operands.size() <= 1) return operands.empty() ? first : operands[0];
  return Term(Node(std::move(operation), std::move(operands)));
}

Term interleave(std::vector<Term> parts, int axis) {
  if (parts.size() == 1) return parts[0];
  const Dims shape = parts[0]->shape;
  for (Term& part : parts) part = reshape(part, with_new_axis(shape, axis + 1));
  const Term joined = concat(parts, axis + 1);
  Operation operation = *joined;
  operation.attributes = {1};
  return reshape(Term(Node(std::move(operation), std::move(parts))),
                 with_extent(shape, axis, shape[axis] * joined->shape[axis + 1]));
}

Term pad(const Term& x, int axis, std::int64_t before, std::int64_t after, const Term& fill) {
  const std::int64_t extent = x->shape[axis];
  const auto cut = [](std::int64_t width) { return std::min<std::int64_t>(width, 0); };
  if (before < -extent || after < -extent - cut(before)) {
    refuse("the widths ", before, " and ", after, " cut more than the ", extent,
           " elements of axis ", axis);
  }
  const auto margin = [&](std::int64_t width) {
    return broadcast(fill, with_extent(x->shape, axis, width - cut(width)));
  };
  return concat(std::array{margin(before), slice(x, axis, -cut(before), extent + cut(after), 1),
                           margin(after)},
                axis);
}

Term with_slice(const Term& x, const Term& source, int axis, std::int64_t start, std::int64_t stop,
                std::int64_t step, std::string_view assignment) {
  const Range range = range_of(x, axis, start, stop, step);
  if (range.count == 0) return x;
  const std::int64_t stride = std::abs(range.step);
  const std::int64_t first = std::min(range.first, range.first + ((range.count - 1) * range.step));
  const Term values = range.step < 0 ? reversed(source, axis) : source;
  // Each value but perhaps the last starts a whole group of `stride` elements.
  const std::int64_t groups = std::min(range.count, (x->shape[axis] - first) / stride);
  const std::int64_t end = first + (groups * stride);

  std::vector<Term> parts;
  add_remainder(parts, x, axis, 0, first, assignment);
  if (stride == 1) {
    parts.push_back(values);
  } else {
    const Dims column = with_new_axis(with_extent(x->shape, axis, groups), axis + 1);
    const Term old = reshape(slice(x, axis, first, end, 1), with_extent(column, axis + 1, stride));
    const std::array group = {reshape(slice(values, axis, 0, groups, 1), column),
                              slice(old, axis + 1, 1, stride, 1)};
    parts.push_back(reshape(concat(group, axis + 1), with_extent(x->shape, axis, end - first)));
    parts.push_back(slice(values, axis, groups, range.count, 1));
  }
  add_remainder(parts, x, axis, end + range.count - groups, x->shape[axis], assignment);
  return concat(parts, axis);
}

}  // namespace tilery::detail::graph
