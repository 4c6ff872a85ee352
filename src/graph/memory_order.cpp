// Orders axes by their strides.
#include "graph/memory_order.hpp"

#include <algorithm>
#include <cstdlib>

namespace tilery::detail {

Dims memory_order(const Dims& shape, std::span<const Dims> strides) {
  // Positive if `a` is the slower axis, negative if `b` is.
  const auto compare = [&](int a, int b) -> std::int64_t {
    if (shape[a] == 1 || shape[b] == 1) return 0;
    for (const Dims& operand : strides) {
      if (operand[a] == 0 || operand[b] == 0) continue;
      const std::int64_t difference = std::abs(operand[a]) - std::abs(operand[b]);
      if (difference != 0) return difference;
    }
    return 0;
  };
  Dims order;
  for (int axis = 0; axis < shape.size(); ++axis) order.push_back(axis);
  // An insertion sort, because the comparison is only a partial order.
  for (int next = shape.size() - 2; next >= 0; --next) {
    int moving = next;
    for (int other = next + 1; other < shape.size(); ++other) {
      const auto verdict = compare(static_cast<int>(order[moving]), static_cast<int>(order[other]));
      if (verdict > 0) break;
      if (verdict == 0) continue;
      std::swap(order[moving], order[other]);
      moving = other;
    }
  }
  return order;
}

Dims compact_strides_like(const Dims& shape, std::span<const Dims> strides) {
  const Dims order = memory_order(shape, strides);
  Dims result = shape;
  std::int64_t stride = 1;
  for (int place = shape.size() - 1; place >= 0; --place) {
    const int axis = static_cast<int>(order[place]);
    result[axis] = stride;
    stride *= std::max<std::int64_t>(shape[axis], 1);
  }
  return result;
}

}  // namespace tilery::detail
