// An operator can meet a workspace limit of 16 MB, or of 1% of the bytes that it moves. Calls
// are only planned, so any size will do and no GPU is needed.

#include <gtest/gtest.h>

#include <deque>

#include "cpu/candidates.hpp"
#include "cuda/samples.hpp"
#include "exec/trace.hpp"
#include "ops/operator.hpp"
#include "plan/memory.hpp"
#include "support/scatter_examples.hpp"

namespace tilery::test {
namespace {

using detail::Argument;
using detail::element_count;
using detail::StridedArray;
using Role = detail::Parameter::Role;

/// What the kernels of a stage ask for, if they are told of a limit.
int64 scratch_of(const detail::Program& program, Device device, int64 limit) {
  detail::emitter::Machine machine = hopper;
  machine.scratch_limit = limit;
  const auto candidates = device.is_cpu() ? detail::evaluator::list_candidates(
                                                program, detail::evaluator::instruction_set())
                                          : detail::emitter::list_candidates(program, machine);
  return scratch_bytes_of(candidates.front().launches());
}

/// A call on a matrix, along one axis or, for -1, along all.
class Call {
 public:
  Call(const detail::Operator& op, const StridedArray& x, int axis, Device device)
      : axes_{std::max(axis, 0)}, device_(device) {
    for (const detail::Parameter& parameter : op.row.parameters) {
      if (parameter.role == Role::arrays) arguments.push_back(array(x));
      arguments.push_back(argument_for(parameter, x, axis));
    }
  }

  std::vector<Argument> arguments;
  int64 bytes = 0;

 private:
  Argument array(const StridedArray& type) {
    bytes += element_count(type.shape) * size_of(type.dtype);
    return &tensors_.emplace_back(detail::placeholder(type, device_));
  }

  Argument argument_for(const detail::Parameter& parameter, const StridedArray& x, int axis) {
    switch (parameter.role) {
      case Role::follower:
        return array({x.dtype, {x.shape[1]}, {1}});
      case Role::mask:
        return array({DType::boolean, x.shape, x.strides});
      case Role::indices:
        return array({DType::int32, {parameter.name == "target" ? x.shape[0] : 7}, {1}});
      case Role::number:
      case Role::seed:
      case Role::index:
        return Scalar(1);
      case Role::axes:
        return axis < 0 ? Argument() : &axes_;
      case Role::axis:
        return axis < 0 && parameter.fallback == "None" ? Argument() : detail::Fixed{axes_[0]};
      case Role::flag:
        return detail::Fixed{false};
      case Role::order:
        return detail::Fixed{2.0};
      case Role::choice:
        return parameter.fallback.substr(1, parameter.fallback.size() - 2);
      case Role::dtype:
        return name_of(DType::float64);
      default:
        return array(x);
    }
  }

  std::deque<Tensor> tensors_;
  Dims axes_;
  Device device_;
};

void expect_small_workspace(const detail::Operator& op, const StridedArray& x, int axis,
                            Device device) {
  const Call call(op, x, axis, device);
  const detail::TracedCall traced = trace_call(op, call.arguments, {}, {});
  int64 moved = call.bytes;
  for (const StridedArray& y : traced.outputs) moved += element_count(y.shape) * size_of(y.dtype);
  const int64 limit = std::max<int64>(16'000'000, moved / 100);
  const auto plan =
      plan_graph(op.name(), traced.graph, traced.arguments, traced.outputs, device, limit);
  std::vector<int64> scratch(plan.stages.size());
  const int64 room = limit - place_memory(plan, scratch).workspace_bytes;
  std::ranges::transform(plan.stages, scratch.begin(), [&](const detail::Stage& stage) {
    return scratch_of(stage.program, device, room / 8 * 7);
  });
  EXPECT_LE(place_memory(plan, scratch).workspace_bytes, limit)
      << op.name() << " of " << name_of(x.dtype) << " " << x.shape[0] << "x" << x.shape[1]
      << " with a row stride of " << x.strides[0] << ", axis " << axis
      << (device.is_cpu() ? ", on a CPU" : ", on a GPU");
}

TEST(Workspace, IsSmallForEveryMemoryBoundOperator) {
  const std::vector<Dims> shapes{{1, 400000001}, {3, 100000000}, {300, 1000003},
                                 {20000, 50257}, {65536, 16896}, {400000, 5000},
                                 {9000001, 130}, {200000000, 2}, {50000000, 1}};
  int checked = 0;
  for (const detail::Operator* op : detail::operator_table()) {
    // These have rules for their shapes that a matrix and a vector do not meet.
    const std::set<std::string> others = {"bitcast",      "gather",  "index_copy",    "pad",
                                          "randint_like", "scatter", "slice_scatter", "unfold",
                                          "multinomial",  "sample"};
    // The manual makes no such promise for these.
    const std::set<std::string_view> families = {"matrix", "sorting", "accumulation", "pooling",
                                                 "channel normalization"};
    if (families.contains(op->family) || others.contains(op->name())) continue;
    const bool has_axis = std::ranges::any_of(op->row.parameters, [](const detail::Parameter& p) {
      return p.role == Role::axes || p.role == Role::axis;
    });
    const DType dtype = op->row.typing.accepts(DType::bfloat16) ? DType::bfloat16 : DType::int8;
    for (const Dims& shape : shapes) {
      for (const Dims& strides : {Dims{shape[1], 1}, Dims{1, shape[0]}}) {
        for (int axis = has_axis ? -1 : 1; axis <= 1; ++axis, ++checked) {
          expect_small_workspace(*op, {dtype, shape, strides}, axis, Device::cpu());
          expect_small_workspace(*op, {dtype, shape, strides}, axis, Device::cuda(0));
        }
      }
    }
  }
  EXPECT_GT(checked, 1000);
}

TEST(Workspace, IsSmallForTheGradientOfAnEmbedding) {
  for (const auto& [rows, columns] : {std::pair{32768, 4096}, {500000, 130}, {4000000, 8192}}) {
    detail::Program program = examples::scatter_add({2, 2, 2, 2, DType::bfloat16}).program;
    program.call->operands[0].shape = {rows};
    program.call->operands[1].shape = {rows, columns};
    resize(program, {128256, columns});
    const int64 limit = std::max<int64>(16'000'000, int64{2} * rows * columns / 100);
    EXPECT_LE(scratch_of(program, Device::cuda(0), limit), limit) << rows << "x" << columns;
  }
}

}  // namespace
}  // namespace tilery::test
