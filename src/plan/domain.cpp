// Refines a kernel's axes until reshapes and reductions are affine in them.
#include "plan/domain.hpp"

#include <algorithm>
#include <cstdlib>

namespace tilery::detail {
namespace {

using Move = IndexMap::Move;

/// The move that advances `distance` elements of a row-major `shape`, on the slowest axis it can.
Move move_by(std::int64_t distance, const Dims& shape, const Dims& strides) {
  for (int axis = 0; distance != 0 && axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && distance % strides[axis] == 0) return {axis, distance / strides[axis]};
  }
  return {};
}

}  // namespace

Domain::Domain(const Dims& shape) : extents_(squeezed(shape)) {
  IndexMap map = IndexMap::identity(shape);
  std::erase(map.moves, Move{});
  intern(std::move(map));
}

std::int64_t Domain::size(AxisSet axes) const {
  std::int64_t count = 1;
  for (int axis = 0; axis < extents_.size(); ++axis) count *= axes[axis] ? extents_[axis] : 1;
  return count;
}

int Domain::intern(IndexMap map) {
  const auto [known, fresh] = numbers_.try_emplace(map, maps_.size());
  if (fresh) maps_.push_back(std::move(map));
  return known->second;
}

Domain::AxisSet Domain::idle(int map) const {
  AxisSet axes;
  for (int axis = 0; axis < extents_.size(); ++axis) axes[axis] = !maps_[map].moves[axis].moves();
  return axes;
}

template <class Rule>
void Domain::insert_axis(int axis, std::int64_t extent, bool reduced, Rule move) {
  extents_.push_back(extent);
  std::rotate(extents_.begin() + axis, extents_.end() - 1, extents_.end());
  for (int later = extents_.size() - 1; later > axis; --later)
    reduced_[later] = reduced_[later - 1];
  reduced_[axis] = reduced;
  for (IndexMap& map : maps_) map.moves.insert(map.moves.begin() + axis, move(map));
  renumber();
}

void Domain::renumber() {
  numbers_.clear();
  for (const IndexMap& map : maps_) numbers_.emplace(map, &map - maps_.data());
}

void Domain::face_along(int map) {
  for (int axis = 0; axis < extents_.size(); ++axis) {
    if (maps_[map].moves[axis].step >= 0) continue;
    for (IndexMap& each : maps_) {
      Move& move = each.moves[axis];
      if (move.moves()) each.origin[move.axis] += move.step * (extents_[axis] - 1);
      move.step = -move.step;
    }
  }
  renumber();
}

void Domain::split(int axis, std::int64_t inner) {
  insert_axis(axis, extents_[axis] / inner, reduced_[axis], [&](const IndexMap& map) {
    return Move{map.moves[axis].axis, map.moves[axis].step * inner};
  });
  extents_[axis + 1] = inner;
}

std::optional<int> Domain::reshaped(int map, const Dims& shape, const Dims& wanted) {
  const Dims before = row_major_strides(shape);
  const Dims after = row_major_strides(wanted);
  const Dims distances = maps_[map].strides(before);
  IndexMap result;
  for (int axis = 0; axis < wanted.size(); ++axis) {
    result.origin.push_back(maps_[map].offset(before) / after[axis] % wanted[axis]);
  }
  for (int axis = 0; axis < extents_.size(); ++axis) {
    const Move move = move_by(distances[axis], wanted, after);
    result.moves.push_back(move);
    if (!move.moves() || std::abs(move.step) * (extents_[axis] - 1) < wanted[move.axis]) continue;
    const std::int64_t inner = wanted[move.axis] / std::abs(move.step);
    if (inner < 2 || inner == extents_[axis] || extents_[axis] % inner != 0) return std::nullopt;
    if (extents_.size() == max_rank) return std::nullopt;
    split(axis, inner);
    return reshaped(map, shape, wanted);
  }
  if (!result.stays_inside(extents_, wanted)) return std::nullopt;
  return intern(std::move(result));
}

bool Domain::reduce_along(AxisSet axes) {
  if (reduced_.none()) reduced_ = axes;
  return reduced_ == axes;
}

IndexMap Domain::counting(AxisSet axes) const {
  IndexMap map{std::vector<Move>(extents_.size()), {0}};
  std::int64_t step = 1;
  for (int axis = extents_.size() - 1; axis >= 0; --axis) {
    if (!axes[axis]) continue;
    map.moves[axis] = {0, step};
    step *= extents_[axis];
  }
  return map;
}

std::optional<int> Domain::enter_reduction(int map, const Dims& result, const Dims& operand) {
  Dims row = operand;
  for (int axis = 0; axis < row.size(); ++axis) row[axis] /= result[axis];
  if (reduced_.none() && idle(map).none()) {
    const Dims added = squeezed(row);
    if (extents_.size() + added.size() > max_rank) return std::nullopt;
    for (const std::int64_t extent : added) {
      insert_axis(extents_.size(), extent, true, [](const IndexMap&) { return Move{}; });
    }
  }
  const std::int64_t length = element_count(row);
  if (size(idle(map)) != length || !reduce_along(idle(map))) return std::nullopt;
  const std::optional<int> along = reshaped(intern(counting(reduced_)), {length}, row);
  if (!along) return std::nullopt;
  IndexMap whole = maps_[map];
  for (int axis = 0; axis < extents_.size(); ++axis) {
    if (reduced_[axis]) whole.moves[axis] = maps_[*along].moves[axis];
  }
  return intern(std::move(whole));
}

bool Domain::scan_along(int map, int axis, std::int64_t extent) {
  const std::vector<Move>& moves = maps_[map].moves;
  AxisSet axes;
  for (int own = 0; own < extents_.size(); ++own) axes[own] = moves[own].axis == axis;
  const IndexMap in_order = counting(axes);
  for (int own = 0; own < extents_.size(); ++own) {
    if (axes[own] && moves[own].step != in_order.moves[own].step) return false;
  }
  return size(axes) == extent && reduce_along(axes);
}

}  // namespace tilery::detail
