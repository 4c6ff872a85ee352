// Sorts and merges a program's axes.
#include "plan/axes.hpp"

#include <algorithm>
#include <utility>

#include "plan/strides.hpp"

namespace tilery::detail {
namespace {

using Strides = std::vector<std::int64_t> Operand::*;

/// Those with the most say in the order come first. A pointwise kernel walks as its output lies,
/// and any other as its largest input does.
std::vector<Operand*> operands_by_weight(Program& program, const Dims& extents, bool pointwise) {
  std::vector<Operand*> operands;
  for (Operand& input : program.inputs) operands.push_back(&input);
  const auto size = [&](const Operand* operand) {
    std::int64_t count = 1;
    for (int axis = 0; axis < extents.size(); ++axis) {
      if (operand->kept[axis] != 0) count *= extents[axis];
    }
    return -count;
  };
  std::ranges::stable_sort(operands, {}, size);
  auto place = pointwise ? operands.begin() : operands.end();
  for (Output& output : program.outputs) place = operands.insert(place, &output.operand) + 1;
  return operands;
}

}  // namespace

void arrange_axes(Program& program, const Dims& extents, std::bitset<max_rank> swept,
                  bool ordered) {
  const std::vector<Operand*> operands = operands_by_weight(program, extents, swept.none());
  std::vector<Dims> strides;
  for (Operand* operand : operands) strides.emplace_back(std::exchange(operand->kept, {}));

  const auto append = [&](int axis, std::vector<std::int64_t>& group, Strides member) {
    bool merges = !group.empty();
    for (std::size_t i = 0; merges && i < operands.size(); ++i) {
      merges = (operands[i]->*member).back() == strides[i][axis] * extents[axis];
    }
    if (!merges) group.push_back(1);
    group.back() *= extents[axis];
    for (std::size_t i = 0; i < operands.size(); ++i) {
      (operands[i]->*member).resize(group.size());
      (operands[i]->*member).back() = strides[i][axis];
    }
  };
  const Dims order = memory_order(extents, strides);
  for (int place = 0; place < extents.size(); ++place) {
    const int axis = static_cast<int>(order[place]);
    if (!swept[axis] && extents[axis] != 1) append(axis, program.kept, &Operand::kept);
    const int along = ordered ? place : axis;
    if (swept[along]) append(along, program.swept, &Operand::swept);
  }
}

}  // namespace tilery::detail
