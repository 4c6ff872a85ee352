#include "cuda/contraction/reductions.hpp"

#include <span>
#include <utility>

#include <tilery/core/arithmetic.hpp>

#include "cuda/parameters.hpp"
#include "graph/index_map.hpp"
#include "plan/axes.hpp"
#include "plan/strides.hpp"

namespace tilery::detail::emitter {
namespace {

using Kind = Step::Kind;
using Numbers = std::vector<int64>;

Operand operand_of(const Factor& array, Numbers strides) {
  return {array.dtype, array.buffer, array.offset, array.alignment, std::move(strides), {}};
}

/// Makes a program over another's box and one more axis, which is swept.
class Sweep {
 public:
  Sweep(const Program& original, const std::string& suffix, int64 length)
      : original_(original), length_(length), type_(original.steps[0].type) {
    program_.name = original.name + suffix;
    program_.inputs = original.inputs;
    program_.outputs = original.outputs;
    for (Operand& input : program_.inputs) input.kept.push_back(0);
    for (Output& output : program_.outputs) output.operand.kept.push_back(0);
  }

  int load(const Operand& operand) {
    program_.inputs.push_back(operand);
    return add({.slot = static_cast<int>(program_.inputs.size()) - 1});
  }
  int constant(double value) { return add({.kind = Kind::constant, .constant = {.real = value}}); }
  int apply(Pointwise f, int a, int b = -1) {
    return add({.kind = Kind::pointwise, .args = {a, b, -1}, .pointwise = f});
  }
  int reduce(Reduction f, int a) {
    return length_ == 1 ? a : add({.kind = Kind::reduce, .args = {a, -1, -1}, .reduction = f});
  }

  /// The last step stands for the product in the original's epilogue.
  Program finish() && {
    const int shift = static_cast<int>(program_.steps.size()) - 1;
    for (Step step : std::span(original_.steps).subspan(1)) {
      for (int& arg : step.args) arg += arg < 0 ? 0 : shift;
      program_.steps.push_back(step);
    }
    for (Output& output : program_.outputs) output.step += shift;
    Dims extents(original_.kept);
    extents.push_back(length_);
    arrange_axes(program_, extents, length_ > 1 ? 1U << original_.kept.size() : 0U, false);
    return std::move(program_);
  }

 private:
  int add(Step step) {
    step.type = type_;
    program_.steps.push_back(step);
    return static_cast<int>(program_.steps.size()) - 1;
  }

  const Program& original_;
  int64 length_;
  DType type_;
  Program program_;
};

/// The array's first axis last, where a Sweep has its own.
Operand parts_last(const Factor& array) {
  Numbers strides(array.strides.begin() + 1, array.strides.end());
  strides.push_back(array.strides[0]);
  return operand_of(array, strides);
}

}  // namespace

std::optional<Program> as_reduction(const Program& program) {
  const auto* matmul = std::get_if<Matmul>(&program.contraction.value());
  if (matmul == nullptr || program.kept.size() >= max_rank) return std::nullopt;
  const std::size_t row = program.kept.size() - 2;
  Numbers left(matmul->left.strides.begin(), matmul->left.strides.end());
  Numbers right(matmul->right.strides.begin(), matmul->right.strides.end());
  left.insert(left.end() - 1, 0);
  right.push_back(std::exchange(right[row], 0));
  Sweep sweep(program, "", matmul->left.shape.back());
  const int a = sweep.load(operand_of(matmul->left, left));
  const int b = sweep.load(operand_of(matmul->right, right));
  sweep.reduce(Reduction::sum, sweep.apply(Pointwise::mul, a, b));
  return std::move(sweep).finish();
}

SplitK split_k(const Program& program, int64 parts, int64 reserved) {
  const DType type = program.steps[0].type;
  // In the output's order, so that both kernels walk along memory.
  const Dims like[] = {Dims(program.outputs[0].operand.kept)};
  const Dims order = memory_order(program.kept, like);
  Numbers strides(program.kept.size());
  int64 stride = 1;
  for (int place = order.size() - 1; place >= 0; --place) {
    strides[order[place]] = std::exchange(stride, stride * program.kept[order[place]]);
  }
  stride = round_up<int64>(stride, 4);
  Operand sums{type, in_workspace, reserved / size_of(type), 16, strides, {}};

  Program partial = program;
  partial.inputs.clear();
  partial.steps.resize(1);
  partial.outputs = {{sums, 0}};
  sums.kept.push_back(stride);
  Sweep sweep(program, "_total", parts);
  sweep.reduce(Reduction::sum, sweep.load(sums));
  return {partial, std::move(sweep).finish(), stride, reserved + parts * stride * size_of(type)};
}

AttentionParts attention_parts(const Program& program, int64 parts) {
  const DType type = program.steps[0].type;
  int64 used = 0;
  const auto reserve = [&](int64 width) {
    const Dims shape = {parts, program.kept[0], program.kept[1], program.kept[2], width};
    Factor array{type, in_workspace, used, 16, shape, row_major_strides(shape)};
    if (width == 1) array.strides[4] = 0;
    used += round_up<int64>(element_count(shape), 4);
    return array;
  };
  AttentionParts result{reserve(program.kept[3]), reserve(1), reserve(1), {}};
  result.end = used * size_of(type);

  Sweep sweep(program, "_total", parts);
  const int row_max = sweep.load(parts_last(result.row_maxima));
  const int below = sweep.apply(Pointwise::sub, row_max, sweep.reduce(Reduction::max, row_max));
  const int share = sweep.apply(Pointwise::exp2, below);
  const auto weighted = [&](const Factor& array) {
    const int part = sweep.load(parts_last(array));
    return sweep.reduce(Reduction::sum, sweep.apply(Pointwise::mul, part, share));
  };
  const int total = weighted(result.accumulators);
  const int row_sum = weighted(result.row_sums);
  sweep.apply(Pointwise::div, total, sweep.apply(Pointwise::maximum, row_sum, sweep.constant(1)));
  result.merge = std::move(sweep).finish();
  return result;
}

Program copy_of(const std::string& name, const Factor& from, const Factor& to) {
  const auto whole = [](const Factor& array) {
    return operand_of(array, {array.strides.begin(), array.strides.end()});
  };
  Program copy;
  copy.name = name + "_copy";
  copy.inputs = {whole(from)};
  copy.steps = {{.type = from.dtype == DType::float64 ? DType::float64 : DType::float32}};
  copy.outputs = {{whole(to), 0}};
  arrange_axes(copy, from.shape, 0, false);
  return copy;
}

}  // namespace tilery::detail::emitter
