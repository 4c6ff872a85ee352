// IndexMap: an affine map from one box of indices into another. It says what a view shows of its
// operand, and which element of a value a kernel needs at each of its own indices.
//
//   x.T of a (2, 3)          moves {axis 1 by 1, axis 0 by 1}   origin (0, 0)
//   x[1, ::2] of a (2, 6)    moves {axis 1 by 2}                origin (1, 0)
//   windows of 2 in a (5)    moves {axis 0 by 1, axis 0 by 1}   origin (0)
//   a (3) broadcast to 2x3   moves {none, axis 0 by 1}          origin (0)
#pragma once

#include <compare>
#include <cstdint>
#include <vector>

#include <tilery/dims.hpp>

#include "runtime/strides.hpp"

namespace tilery::detail {

struct IndexMap {
  /// What one step along a source axis does in the target. An axis of extent 1 never moves.
  struct Move {
    int axis = -1;
    std::int64_t step = 0;

    [[nodiscard]] bool moves() const { return axis >= 0; }
    friend bool operator==(const Move&, const Move&) = default;
    friend std::strong_ordering operator<=>(const Move&, const Move&) = default;
  };

  std::vector<Move> moves;           ///< One for each source axis.
  std::vector<std::int64_t> origin;  ///< Where index zero lands: one for each target axis.

  static IndexMap identity(const Dims& shape) { return broadcast(shape, shape); }
  /// From `shape` into `target`, with their last axes aligned.
  static IndexMap broadcast(const Dims& shape, const Dims& target);

  /// This map, then `next`.
  [[nodiscard]] IndexMap then(const IndexMap& next) const;
  /// The source's strides and offset, given the target's strides.
  [[nodiscard]] Dims strides(const Dims& target) const;
  [[nodiscard]] std::int64_t offset(const Dims& target) const;

  /// The coordinates that the indices of `extents` reach along one axis of the target.
  [[nodiscard]] Reach reach(const Dims& extents, int axis) const;
  /// Whether all of `extents` lands inside `target`.
  [[nodiscard]] bool stays_inside(const Dims& extents, const Dims& target) const;
  /// Whether two indices might land on one element, though they differ along an axis that moves.
  [[nodiscard]] bool may_overlap(const Dims& extents) const;

  friend bool operator==(const IndexMap&, const IndexMap&) = default;
  friend std::strong_ordering operator<=>(const IndexMap&, const IndexMap&) = default;
};

/// The product of the extents. Throws if it overflows.
std::int64_t element_count(const Dims& shape);

/// Without its axes of extent 1.
Dims squeezed(const Dims& shape);

}  // namespace tilery::detail
