// ProgramBuilder: the one way to make a Program, for the planner and for the helper kernels of
// back ends and families. Equal steps and inputs are shared, and what leads nowhere is dropped.
#pragma once

#include <bitset>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "plan/program.hpp"

namespace tilery::detail {

/// Steps are named by the numbers that these functions return. Each array has a stride for every
/// axis of the builder's shape, whatever its own shape says.
class ProgramBuilder {
 public:
  ProgramBuilder(std::string name, const Dims& shape);

  int add(const Step& step);
  /// `step`, with `array` as its input.
  int read(Step step, StridedArray array);
  int load(const StridedArray& array);
  int constant(double value, DType type);
  /// Its type is that of the last operand, unless it gives a truth.
  int apply(Pointwise primitive, int a, int b = -1, int c = -1);
  int reduce(Reduction reduction, int a);
  void store(StridedArray array, int step, bool summed = false);

  /// Adds the steps of a region, and gives the new number of each. `replace` may give another step
  /// for any of them, or else -1. `place` gives each input its strides here.
  std::vector<int> splice(const Region& region, const std::function<int(int step)>& replace,
                          const std::function<StridedArray(StridedArray)>& place);

  /// With the axes as they were given, all parallel.
  [[nodiscard]] Program unarranged() &&;
  /// With the axes in the order and number that back ends are promised. If `ordered`, the reduced
  /// axes are not sorted.
  [[nodiscard]] Program finish(std::bitset<max_rank> reduced = {}, bool ordered = false) &&;

 private:
  using Key = std::vector<std::int64_t>;

  Program program_;
  std::map<Key, int> steps_;
  std::map<Key, int> inputs_;
};

/// Copies `from` to `to`, which has its shape.
Program copy_program(const std::string& name, const StridedArray& from, const StridedArray& to);

}  // namespace tilery::detail
