// Making and composing index maps.
#include "graph/index_map.hpp"

#include <cstdlib>

#include "runtime/message.hpp"

namespace tilery::detail {

IndexMap IndexMap::broadcast(const Dims& shape, const Dims& target) {
  IndexMap map{std::vector<Move>(shape.size()), std::vector<std::int64_t>(target.size())};
  for (int axis = 0; axis < target.size(); ++axis) {
    if (target[axis] != 1) map.moves[axis + shape.size() - target.size()] = {axis, 1};
  }
  return map;
}

IndexMap IndexMap::then(const IndexMap& next) const {
  IndexMap map{{}, next.origin};
  for (std::size_t axis = 0; axis < origin.size(); ++axis) {
    const Move move = next.moves[axis];
    if (move.moves()) map.origin[move.axis] += origin[axis] * move.step;
  }
  for (const Move move : moves) {
    const Move onward = move.moves() ? next.moves[move.axis] : Move{};
    map.moves.push_back({onward.axis, move.step * onward.step});
  }
  return map;
}

Dims IndexMap::strides(const Dims& target) const {
  Dims result;
  for (const Move move : moves) result.push_back(move.moves() ? move.step * target[move.axis] : 0);
  return result;
}

std::int64_t IndexMap::offset(const Dims& target) const {
  std::int64_t result = 0;
  for (int axis = 0; axis < target.size(); ++axis) result += origin[axis] * target[axis];
  return result;
}

Reach IndexMap::reach(const Dims& extents, int axis) const {
  Reach reached{origin[axis], origin[axis] + 1};
  for (int own = 0; own < extents.size(); ++own) {
    const Move move = moves[own];
    if (move.axis != axis) continue;
    (move.step < 0 ? reached.begin : reached.end) += move.step * (extents[own] - 1);
  }
  return reached;
}

bool IndexMap::stays_inside(const Dims& extents, const Dims& target) const {
  for (int axis = 0; axis < target.size(); ++axis) {
    const Reach reached = reach(extents, axis);
    if (reached.begin < 0 || reached.end > target[axis]) return false;
  }
  return true;
}

bool IndexMap::may_overlap(const Dims& extents) const {
  // Nothing overlaps if each step is longer than all the shorter ones along its axis can go.
  for (int own = 0; own < extents.size(); ++own) {
    std::int64_t shorter = 0;
    for (int other = 0; other < extents.size(); ++other) {
      const std::int64_t step = std::abs(moves[other].step);
      if (other == own || moves[other].axis != moves[own].axis) continue;
      if (step <= std::abs(moves[own].step)) shorter += step * (extents[other] - 1);
    }
    if (moves[own].moves() && shorter >= std::abs(moves[own].step)) return true;
  }
  return false;
}

std::int64_t element_count(const Dims& shape) {
  // Leaves room for a count of bytes, and for a sum of a few of them.
  constexpr std::int64_t limit = std::int64_t{1} << 56;
  std::int64_t count = 1;
  bool empty = false;
  for (const std::int64_t extent : shape) {
    if (extent == 0) {
      empty = true;
    } else if (extent < 0 || __builtin_mul_overflow(count, extent, &count) || count > limit) {
      throw_error(Error::Kind::value, "a shape has no negative extent and at most 2^56 elements, ",
                  "got ", shape);
    }
  }
  return empty ? 0 : count;
}

Dims squeezed(const Dims& shape) {
  Dims result;
  for (const std::int64_t extent : shape) {
    if (extent != 1) result.push_back(extent);
  }
  return result;
}

}  // namespace tilery::detail
