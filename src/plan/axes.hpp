// Puts a program's axes in the order and number that its kernels are promised.
#pragma once

#include <bitset>
#include <functional>
#include <span>
#include <vector>

#include "plan/program.hpp"

namespace tilery::detail {

/// Drops axes of extent 1, parts the parallel from the reduced, sorts both by memory order and
/// merges neighbours. If `ordered`, the reduced axes are not sorted.
void arrange_axes(Program& program, std::bitset<max_rank> reduced, bool ordered);

/// One axis of a program that has a call. A reshape in the epilogue may have split an axis of the
/// call's result into several.
struct ResultAxis {
  int along = -1;  ///< The axis of the result.
  std::int64_t extent = 1;
  std::vector<std::int64_t> strides = {};  ///< Of the program's arrays, and then of any others.
};

/// Helps Family::arrange, whose arguments these are.
class ResultAxes {
 public:
  /// Neighbours are merged where all arrays allow it, and `may_merge` does for their axes of the
  /// result. Each of `others` has strides along the result's axes.
  ResultAxes(Program& program, const IndexMap& map, std::span<const Dims> others = {},
             const std::function<bool(int outer, int inner)>& may_merge = std::equal_to());

  /// Removes the fastest part of one of the result's axes. It has extent 1 if there is none.
  ResultAxis take_last(int along);
  /// Makes these the program's axes.
  void adopt(std::span<const ResultAxis> chosen);
  /// Adopts the result's own axes, in this order. False if one of them has to stay split.
  bool keep_whole(const Dims& order);

  std::vector<ResultAxis> axes;  ///< In the result's row-major order.

 private:
  Program& program_;
  std::size_t array_count_;
};

}  // namespace tilery::detail
