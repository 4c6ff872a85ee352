// Plans a function without building it, and checks what program.hpp promises the back ends.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>

#include "api/trace.hpp"
#include "plan/blueprint.hpp"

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

inline void expect_guarantees(const detail::Program& program) {
  using Kind = detail::Step::Kind;
  expect_merged(program, program.kept, &detail::Operand::kept);
  expect_merged(program, program.swept, &detail::Operand::swept);
  const auto reductions = std::ranges::count(program.steps, Kind::reduce, &detail::Step::kind);
  const auto scans = std::ranges::count(program.steps, Kind::scan, &detail::Step::kind);
  const auto positions = std::ranges::count(program.steps, Kind::position, &detail::Step::kind);
  EXPECT_EQ(program.swept.empty(), reductions + scans + positions == 0);
  EXPECT_TRUE(scans == 0 || (scans == 1 && reductions == 0));

  std::vector<bool> live(program.steps.size());
  for (const detail::Output& output : program.outputs) {
    live[output.step] = true;
    EXPECT_EQ(std::ranges::count(output.operand.kept, 0),
              output.summed ? std::ssize(program.kept) : 0);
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

}  // namespace tilery::test
