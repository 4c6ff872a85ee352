// Takes a graph through the planner's passes, and lays its temporaries out in one workspace.
#include "plan/execution_plan.hpp"

#include <algorithm>
#include <map>

#include <tilery/core/arithmetic.hpp>

#include "graph/promotion.hpp"
#include "plan/lower.hpp"
#include "plan/strips.hpp"
#include "runtime/message.hpp"

namespace tilery::detail {
namespace {

std::vector<int> buffers_of(const ProgramCall& call) {
  std::vector<int> buffers;
  for (const Operand& input : call.program.inputs) buffers.push_back(input.buffer);
  for (const Factor& factor : factors_of(call.program)) buffers.push_back(factor.buffer);
  for (const Output& output : call.program.outputs) buffers.push_back(output.operand.buffer);
  return buffers;
}

std::vector<int> buffers_of(const ExternalCall& call) {
  std::vector<int> buffers;
  for (const auto& operand : call.operands) {
    if (const auto* array = std::get_if<ExternalCall::Array>(&operand)) {
      buffers.push_back(array->placement.buffer);
    }
  }
  return buffers;
}

/// A temporary takes the smallest block that is free and large enough, from its first stage to its
/// last.
void lay_out(ExecutionPlan& plan, std::vector<std::int64_t> sizes, int first_temporary) {
  constexpr std::int64_t alignment = 256;
  std::vector<std::vector<int>> used;
  std::vector<int> remaining(sizes.size());
  for (const auto& stage : plan.stages) {
    used.emplace_back();
    for (const int buffer : buffers_used(stage)) {
      if (buffer < first_temporary) continue;
      used.back().push_back(buffer - first_temporary);
      ++remaining[buffer - first_temporary];
    }
  }
  std::vector<bool> placed(sizes.size());
  std::multimap<std::int64_t, std::int64_t> offsets_by_size;
  plan.temporaries.resize(sizes.size());
  for (const std::vector<int>& stage : used) {
    for (const int temporary : stage) {
      if (placed[temporary]) continue;
      placed[temporary] = true;
      auto block = offsets_by_size.lower_bound(sizes[temporary]);
      if (block == offsets_by_size.end()) {
        block =
            offsets_by_size.emplace(round_up(sizes[temporary], alignment), plan.workspace_bytes);
        plan.workspace_bytes += block->first;
      }
      std::tie(sizes[temporary], plan.temporaries[temporary]) = *block;
      offsets_by_size.erase(block);
    }
    for (const int temporary : stage) {
      if (--remaining[temporary] != 0) continue;
      offsets_by_size.emplace(sizes[temporary], plan.temporaries[temporary]);
    }
  }
}

std::int64_t distinct_elements(const Dims& shape, const Dims& strides) {
  std::int64_t count = 1;
  for (int axis = 0; axis < shape.size(); ++axis) count *= strides[axis] != 0 ? shape[axis] : 1;
  return count;
}

std::int64_t bytes_of(const Program& program, const Operand& operand) {
  return size_of(operand.dtype) * distinct_elements(program.kept, operand.kept) *
         distinct_elements(program.swept, operand.swept);
}

}  // namespace

std::vector<int> buffers_used(const std::variant<ProgramCall, ExternalCall>& stage) {
  return std::visit([](const auto& call) { return buffers_of(call); }, stage);
}

Number number_of(Scalar value, DType type) {
  if (graph::is_real(type)) return {.real = value.real()};
  const std::int64_t integer = value.integer();
  return {.integer = type == DType::int32 ? static_cast<std::int32_t>(integer) : integer};
}

ExecutionPlan plan_graph(std::string_view name, const Graph& graph,
                         std::span<const ArrayType> arguments, std::vector<ArrayType> outputs,
                         Device device) {
  const std::vector<NodeFacts> facts = analyze(graph, arguments);
  std::vector<int> alignments;
  for (const ArrayType& argument : arguments) alignments.push_back(argument.alignment);
  std::vector<Placement> placements;
  for (ArrayType& output : outputs) {
    const int node = graph.outputs[placements.size()];
    if (output.strides.empty()) output.strides = natural_strides(graph.nodes[node], facts[node]);
    placements.push_back({static_cast<int>(alignments.size()), output.dtype, output.strides});
    alignments.push_back(output.alignment);
  }
  const int first_temporary = static_cast<int>(alignments.size());
  ExecutionPlan plan;
  plan.outputs = std::move(outputs);
  // Whether an epilogue fits its contraction depends on strides that are known only after the cut.
  // Any that does not is split from it in the next.
  for (std::set<int> alone;; plan.stages.clear()) {
    const GraphPartition pieces =
        partition_graph(graph, facts, placements, first_temporary, device.is_cuda(), alone);
    alignments.resize(first_temporary + pieces.temporaries.size(), ArrayType().alignment);
    const LoweringContext context{name, graph, facts, pieces.homes, alignments};
    const std::size_t split = alone.size();
    for (const FusionGroup& group : pieces.groups) {
      if (group.stores.empty()) plan.stages.emplace_back(lower_external(context, group.root));
      if (auto calls = lower(context, group)) {
        std::ranges::move(*calls, std::back_inserter(plan.stages));
      } else if (!alone.insert(group.product).second) {
        throw_error(Error::Kind::runtime, "no kernel fits a product of shape ",
                    graph.nodes[group.product].shape);
      }
    }
    if (alone.size() > split) continue;
    std::vector<std::int64_t> sizes = pieces.temporaries;
    cut_into_strips(plan, sizes, first_temporary);
    lay_out(plan, std::move(sizes), first_temporary);
    return plan;
  }
}

bool runs_in_place(const ExecutionPlan& plan, int output, int input) {
  if (plan.stages.size() != 1) return false;
  const auto* call = std::get_if<ProgramCall>(plan.stages.data());
  if (call == nullptr || !call->program.swept.empty()) return false;
  const Program& program = call->program;
  // A contraction's kernel may write an element before it has read all that it needs.
  if (program.contraction) return false;
  for (const Step& step : program.steps) {
    if (step.kind != Step::Kind::load && step.kind != Step::Kind::lookup) continue;
    const Operand& read = program.inputs[step.slot];
    if (read.buffer != input) continue;
    const auto clashes = [&](const Output& result) {
      const Operand& written = result.operand;
      return written.buffer == output &&
             (step.kind == Step::Kind::lookup || written.dtype != read.dtype ||
              written.offset != read.offset || written.kept != read.kept);
    };
    if (std::ranges::any_of(program.outputs, clashes)) return false;
  }
  return true;
}

std::int64_t bytes_moved(const Program& program) {
  std::int64_t bytes = 0;
  for (const Output& output : program.outputs) bytes += bytes_of(program, output.operand);
  for (const Factor& factor : factors_of(program)) {
    bytes += size_of(factor.dtype) * distinct_elements(factor.shape, factor.strides);
  }
  for (const Step& step : program.steps) {
    if (step.kind == Step::Kind::load) bytes += bytes_of(program, program.inputs[step.slot]);
    if (step.kind == Step::Kind::lookup) {
      bytes += size_of(program.inputs[step.slot].dtype) * element_count(program.kept) *
               element_count(program.swept);
    }
  }
  return bytes;
}

}  // namespace tilery::detail
