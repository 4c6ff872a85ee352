// Plans a function without building it, and checks what program.hpp promises the back ends.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>

#include <tilery/fuse.hpp>

#include "exec/trace.hpp"
#include "plan/execution_plan.hpp"

namespace tilery::test {

inline void expect_merged(const detail::Program& program, const std::vector<std::int64_t>& extents,
                          std::vector<std::int64_t> detail::Operand::* strides) {
  std::vector<detail::Operand> operands = program.inputs;
  for (const detail::Output& output : program.outputs) operands.push_back(output.operand);
  for (const detail::Operand& operand : operands) {
    ASSERT_EQ((operand.*strides).size(), extents.size());
    EXPECT_EQ(operand.offset * size_of(operand.dtype) % operand.alignment, 0);
  }
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    EXPECT_GE(extents[axis], 2);
    EXPECT_TRUE(axis == 0 || std::ranges::any_of(operands, [&](const detail::Operand& operand) {
                  return (operand.*strides)[axis - 1] != (operand.*strides)[axis] * extents[axis];
                }));
  }
}

inline void expect_epilogue(const detail::Program& program) {
  using Kind = detail::Step::Kind;
  EXPECT_EQ(program.steps[0].kind, Kind::product);
  EXPECT_EQ(std::ranges::count(program.steps, Kind::product, &detail::Step::kind), 1);
  EXPECT_EQ(std::ranges::count(program.steps, Kind::lookup, &detail::Step::kind), 0);
  EXPECT_TRUE(program.swept.empty());
  for (const detail::Operand& input : program.inputs) {
    EXPECT_EQ(input.kept.size(), program.kept.size());
  }
  for (const detail::Factor& factor : factors_of(program)) {
    EXPECT_GT(detail::element_count(factor.shape), 0);
    EXPECT_EQ(factor.offset * size_of(factor.dtype) % factor.alignment, 0);
  }
}

inline void expect_guarantees(const detail::Program& program) {
  using Kind = detail::Step::Kind;
  if (program.contraction) {
    expect_epilogue(program);
  } else {
    expect_merged(program, program.kept, &detail::Operand::kept);
  }
  expect_merged(program, program.swept, &detail::Operand::swept);
  const auto reductions = std::ranges::count(program.steps, Kind::reduce, &detail::Step::kind);
  const auto scans = std::ranges::count(program.steps, Kind::scan, &detail::Step::kind);
  const auto positions = std::ranges::count(program.steps, Kind::position, &detail::Step::kind);
  EXPECT_EQ(program.swept.empty(), reductions + scans + positions == 0);
  EXPECT_TRUE(scans == 0 || (scans == 1 && reductions == 0));

  std::vector<bool> live(program.steps.size());
  for (const detail::Output& output : program.outputs) {
    live[output.step] = true;
    for (std::size_t axis = 0; axis < program.kept.size(); ++axis) {
      EXPECT_EQ(output.operand.kept[axis] == 0, output.summed || program.kept[axis] == 1);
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
    expect_guarantees(programs.emplace_back(std::get<detail::ProgramCall>(stage).program));
  }
  return programs;
}

inline Tensor array(const Dims& shape, DType dtype = DType::bfloat16) {
  return detail::placeholder({dtype, shape, row_major_strides(shape)}, Device::cpu());
}

std::vector<detail::Program> programs_for(const auto& body, const std::vector<Tensor>& inputs) {
  return programs_of(*fuse(body).traced_(), inputs);
}

using Extents = std::vector<std::int64_t>;

}  // namespace tilery::test
