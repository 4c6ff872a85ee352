// Plans a function without building it, and checks what program.hpp promises the back ends.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>

#include <tilery/fuse.hpp>

#include "exec/trace.hpp"
#include "plan/execution_plan.hpp"

namespace tilery::test {

inline void expect_merged(const detail::Program& program) {
  for (int axis = 0; axis < program.shape.size(); ++axis) {
    EXPECT_GE(program.shape[axis], 2);
    if (axis == 0 || axis == program.parallel_rank) continue;
    EXPECT_TRUE(program.has(detail::Step::Kind::position) ||
                std::ranges::any_of(arrays_of(program), [&](const detail::StridedArray* x) {
                  return x->strides[axis - 1] != x->strides[axis] * program.shape[axis];
                }));
  }
}

inline void expect_epilogue(const detail::Program& program) {
  using Kind = detail::Step::Kind;
  EXPECT_EQ(program.steps[0].kind, Kind::result);
  EXPECT_EQ(std::ranges::count(program.steps, Kind::result, &detail::Step::kind), 1);
  for (const detail::Step& step : program.steps)
    EXPECT_TRUE(!step.has_input() || step.kind == Kind::load);
  EXPECT_TRUE(program.is_pointwise());
  for (const detail::StridedArray& x : program.call->operands)
    EXPECT_GT(detail::element_count(x.shape), 0);
}

inline void expect_guarantees(const detail::Program& program) {
  using Kind = detail::Step::Kind;
  for (const detail::StridedArray* array : arrays_of(program)) {
    ASSERT_EQ(array->shape, program.shape);
    ASSERT_EQ(array->strides.size(), program.shape.size());
  }
  program.call ? expect_epilogue(program) : expect_merged(program);
  const auto reductions = std::ranges::count(program.steps, Kind::reduce, &detail::Step::kind);
  const auto scans = std::ranges::count(program.steps, Kind::scan, &detail::Step::kind);
  const auto positions = std::ranges::count(program.steps, Kind::position, &detail::Step::kind);
  EXPECT_EQ(program.is_pointwise(), reductions + scans + positions == 0);
  EXPECT_TRUE(scans == 0 || (scans == 1 && reductions == 0));

  std::vector<bool> live(program.steps.size());
  for (const detail::Output& output : program.outputs) {
    live[output.step] = true;
    for (int axis = 0; axis < program.parallel_rank; ++axis) {
      EXPECT_EQ(output.array.strides[axis] == 0, output.summed || program.shape[axis] == 1);
    }
  }
  for (int step = static_cast<int>(live.size()) - 1; step >= 0; --step) {
    EXPECT_TRUE(live[step]) << "step " << step;
    for (const int operand : program.steps[step].args) {
      ASSERT_LT(operand, step);
      if (operand >= 0) live[operand] = true;
    }
  }
}

inline std::vector<detail::Program> programs_of(const detail::Function& function,
                                                std::span<const Tensor> inputs) {
  std::vector<detail::Argument> arguments;
  for (const Tensor& input : inputs) arguments.emplace_back(&input);
  const detail::TracedCall call = trace_call(function, arguments, {}, {});
  std::vector<detail::Program> programs;
  for (const auto& stage :
       plan_graph("test", call.graph, call.arguments, call.outputs, call.device).stages) {
    expect_guarantees(programs.emplace_back(stage.program));
  }
  return programs;
}

inline Tensor array(const Dims& shape, DType dtype = DType::bfloat16) {
  return detail::placeholder({dtype, shape, row_major_strides(shape)}, Device::cpu());
}

std::vector<detail::Program> programs_for(const auto& body, const std::vector<Tensor>& inputs) {
  return programs_of(*fuse(body).traced_(), inputs);
}

}  // namespace tilery::test
