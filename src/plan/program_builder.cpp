#include "plan/program_builder.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "graph/liveness.hpp"
#include "graph/promotion.hpp"
#include "plan/axes.hpp"
#include "plan/execution_plan.hpp"

namespace tilery::detail {
namespace {

std::vector<std::int64_t> key_of(auto... fields) { return {static_cast<std::int64_t>(fields)...}; }

}  // namespace

ProgramBuilder::ProgramBuilder(std::string name, const Dims& shape)
    : program_{{}, std::move(name), shape, shape.size()} {}

int ProgramBuilder::add(const Step& step) {
  const auto [known, fresh] =
      steps_.try_emplace(key_of(step.kind, step.type, step.args[0], step.args[1], step.args[2],
                                step.slot, step.pointwise, step.reduction, step.from, step.through,
                                std::bit_cast<std::int64_t>(step.constant), step.range.begin,
                                step.range.end, step.stride),
                         program_.steps.size());
  if (fresh) program_.steps.push_back(step);
  return known->second;
}

int ProgramBuilder::read(Step step, StridedArray array) {
  array.shape = program_.shape;
  Key key = key_of(array.buffer, array.dtype, array.offset, step.kind);
  if (step.kind == Step::Kind::bounded_load)
    key.insert(key.end(), {step.range.begin, step.range.end});
  key.insert(key.end(), array.strides.begin(), array.strides.end());
  const auto [known, fresh] = inputs_.try_emplace(std::move(key), program_.inputs.size());
  if (fresh) program_.inputs.push_back(array);
  step.slot = known->second;
  return add(step);
}

int ProgramBuilder::load(const StridedArray& array) {
  return read({.type = graph::compute_type(array.dtype)}, array);
}

int ProgramBuilder::constant(double value, DType type) {
  return add({.kind = Step::Kind::constant, .type = type, .constant = number_of(value, type)});
}

int ProgramBuilder::apply(Pointwise primitive, int a, int b, int c) {
  const bool truth = facts_of(primitive).result == PointwiseFacts::Result::truth;
  return add({.kind = Step::Kind::pointwise,
              .type = truth ? DType::int32 : program_.steps[b < 0 ? a : b].type,
              .args = {a, b, c},
              .pointwise = primitive});
}

int ProgramBuilder::reduce(Reduction reduction, int a) {
  return add({.kind = Step::Kind::reduce,
              .type = reduction >= Reduction::argmax ? DType::int64 : program_.steps[a].type,
              .args = {a, -1, -1},
              .reduction = reduction});
}

void ProgramBuilder::store(StridedArray array, int step, bool summed) {
  array.shape = program_.shape;
  program_.outputs.push_back({array, step, summed});
}

std::vector<int> ProgramBuilder::splice(const Region& region,
                                        const std::function<int(int step)>& replace,
                                        const std::function<StridedArray(StridedArray)>& place) {
  std::vector<int> numbers;
  for (Step step : region.steps) {
    for (int& arg : step.args) arg = arg < 0 ? arg : numbers[arg];
    int number = replace(static_cast<int>(numbers.size()));
    if (number < 0)
      number = step.has_input() ? read(step, place(region.inputs[step.slot])) : add(step);
    numbers.push_back(number);
  }
  return numbers;
}

Program ProgramBuilder::unarranged() && {
  std::vector<int> roots;
  for (const Output& output : program_.outputs) roots.push_back(output.step);
  const std::vector<Step> steps = std::exchange(program_.steps, {});
  const std::vector<StridedArray> inputs = std::exchange(program_.inputs, {});
  const auto live = live_items(steps.size(), roots, [&](int step) { return steps[step].args; });
  std::vector<int> numbers;
  std::vector<int> slots(inputs.size(), -1);
  for (Step step : steps) {
    numbers.push_back(static_cast<int>(program_.steps.size()));
    if (!live[numbers.size() - 1]) continue;
    for (int& arg : step.args) arg = arg < 0 ? arg : numbers[arg];
    if (step.has_input() && slots[step.slot] < 0) {
      slots[step.slot] = static_cast<int>(program_.inputs.size());
      program_.inputs.push_back(inputs[step.slot]);
    }
    if (step.has_input()) step.slot = slots[step.slot];
    program_.steps.push_back(step);
  }
  for (Output& output : program_.outputs) output.step = numbers[output.step];
  return std::move(program_);
}

Program ProgramBuilder::finish(std::bitset<max_rank> reduced, bool ordered) && {
  Program program = std::move(*this).unarranged();
  arrange_axes(program, reduced, ordered);
  return program;
}

Program copy_program(const std::string& name, const StridedArray& from, const StridedArray& to) {
  ProgramBuilder copy(name, from.shape);
  copy.store(to, copy.load(from));
  return std::move(copy).finish();
}

}  // namespace tilery::detail
