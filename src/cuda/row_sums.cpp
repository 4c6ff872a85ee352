#include "cuda/row_sums.hpp"

#include <utility>

#include <tilery/core/arithmetic.hpp>

#include "cuda/parameters.hpp"

namespace tilery::detail::emitter {
namespace {

/// Row-major strides, given that of the last axis.
Numbers compact(const Numbers& extents, int64 stride) {
  Numbers strides(extents.size());
  for (auto axis = extents.size(); axis-- > 0; stride *= extents[axis]) strides[axis] = stride;
  return strides;
}

}  // namespace

RowSums split_sums(const Program& program, const Tiling& tiling) {
  RowSums sums{program, {program.name + "_total", program.swept, {tiling.parts}, {}, {}, {}}};
  for (Output& output : sums.partial.outputs) {
    if (!output.summed) continue;
    const DType type = program.steps[output.step].type;
    const Numbers along = compact(program.swept, 1);
    const int64 pitch = round_up<int64>(along[0] * program.swept[0], 4);
    const auto offset = static_cast<int64>(sums.bytes) / size_of(type);
    sums.bytes += tiling.parts * pitch * size_of(type);

    Program& total = sums.total;
    const auto load = static_cast<int>(total.steps.size());
    total.steps.push_back({.type = type, .slot = static_cast<int>(total.inputs.size())});
    total.steps.push_back({.kind = Step::Kind::reduce, .type = type, .args = {load, -1, -1}});
    total.inputs.push_back({type, in_workspace, offset, 16, along, {pitch}});
    Operand result = output.operand;
    result.kept = std::exchange(result.swept, {0});
    total.outputs.push_back({result, load + 1});
    // Block n writes where row n would lie.
    output.operand = {type, in_workspace, offset, 16, compact(program.kept, pitch), along};
  }
  return sums;
}

}  // namespace tilery::detail::emitter
