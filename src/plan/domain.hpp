// Domain: the box of indices that a kernel runs over, while the planner is still shaping it. Axes
// can be split, added, and marked as reduced. The domain keeps its index maps valid through all
// that, so they are known by number.
#pragma once

#include <bitset>
#include <map>
#include <optional>
#include <vector>

#include "graph/index_map.hpp"

namespace tilery::detail {

class Domain {
 public:
  using AxisSet = std::bitset<max_rank>;

  /// Map 0 is then the one onto `shape`.
  explicit Domain(const Dims& shape);

  /// Each is 2 or more.
  [[nodiscard]] const Dims& extents() const { return extents_; }
  [[nodiscard]] AxisSet reduced() const { return reduced_; }
  [[nodiscard]] std::int64_t size(AxisSet axes) const;

  [[nodiscard]] const IndexMap& operator[](int map) const { return maps_[map]; }
  /// Equal maps get equal numbers.
  int intern(IndexMap map);
  /// The axes along which `map` does not move.
  [[nodiscard]] AxisSet idle(int map) const;

  /// `map` onto `shape` becomes the map onto the same elements reshaped as `wanted`, if splitting
  /// axes can make that affine.
  std::optional<int> reshaped(int map, const Dims& shape, const Dims& wanted);

  /// Turns round each axis along which `map` moves backwards.
  void face_along(int map);

  /// Whether the reduced axes are `axes`, which they become if there were none.
  bool reduce_along(AxisSet axes);
  /// Given the map onto a reduction's result, makes its rows the reduced axes, and gives the map
  /// onto its operand. Fails unless each row is then reduced once.
  std::optional<int> enter_reduction(int map, const Dims& result, const Dims& operand);
  /// Whether the reduced axes are, or can become, a walk in order along the whole of one target
  /// axis.
  bool scan_along(int map, int axis, std::int64_t extent);

 private:
  /// Puts a new axis at `axis`, with what `move` makes of each map.
  template <class Rule>
  void insert_axis(int axis, std::int64_t extent, bool reduced, Rule move);
  void renumber();
  void split(int axis, std::int64_t inner);
  /// The map that counts through `axes` in row-major order.
  [[nodiscard]] IndexMap counting(AxisSet axes) const;

  Dims extents_;
  AxisSet reduced_;
  std::vector<IndexMap> maps_;
  std::map<IndexMap, int> numbers_;
};

}  // namespace tilery::detail
