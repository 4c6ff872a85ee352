// Takes a graph through the planner's passes.
#include "plan/execution_plan.hpp"

#include <algorithm>
#include <cctype>

#include "graph/family.hpp"
#include "graph/memory_order.hpp"
#include "graph/promotion.hpp"
#include "plan/lower.hpp"
#include "plan/order.hpp"
#include "plan/strips.hpp"
#include "runtime/message.hpp"

namespace tilery::detail {
namespace {

/// The form that a function's name has in tuning files.
std::string identifier(std::string_view name) {
  constexpr std::size_t longest = 64;
  std::string text(name.substr(0, longest));
  std::ranges::replace_if(
      text, [](unsigned char c) { return c > 'z' || std::isalnum(c) == 0; }, '_');
  return text.empty() ? "unnamed" : text;
}

/// A GPU's thread holds its epilogue's operands beside its sums. With more than these bytes for
/// each element only small tiles fit, and a large product then takes up to twice as long.
bool crowds_registers(const Stage& stage) {
  constexpr std::int64_t most_bytes = 8;
  constexpr std::int64_t least_large = 1 << 21;
  const Program& program = stage.program;
  const std::int64_t size = element_count(program.shape);
  if (!program.call || size < least_large) return false;
  // A vector, such as a bias, takes up to a quarter as many registers as a matrix.
  std::int64_t bytes = -program.outputs.front().array.bytes();
  for (const StridedArray* x : arrays_of(program))
    bytes += std::max(x->bytes(), size * size_of(x->dtype) / 4);
  return bytes > most_bytes * size;
}

}  // namespace

Number number_of(Scalar value, DType type) {
  if (graph::is_real(type)) return {.real = value.real()};
  const std::int64_t integer = value.integer();
  return {.integer = type == DType::int32 ? static_cast<std::int32_t>(integer) : integer};
}

ExecutionPlan plan_graph(std::string_view name, const Graph& given,
                         std::span<const StridedArray> arguments, std::vector<StridedArray> outputs,
                         Device device, std::optional<std::int64_t> workspace_limit) {
  const Graph graph = in_running_order(given);
  ExecutionPlan plan{{arguments.begin(), arguments.end()}, std::move(outputs), {}, {}};
  std::vector<NodeLayout> layouts = eager_layouts(graph, arguments);
  for (std::size_t i = 0; i < plan.outputs.size(); ++i) {
    StridedArray& output = plan.outputs[i];
    output.buffer = static_cast<int>(arguments.size() + i);
    if (!output.strides.empty()) continue;
    output.strides = compact_strides_like(output.shape, {&layouts[graph.outputs[i]].strides, 1});
  }
  layouts = chosen_layouts(graph, arguments, layouts, device.is_cuda() && !workspace_limit);
  const std::vector<NodeCost> costs = costs_of(graph, layouts);
  PartitionInput input{graph,           layouts, costs, plan.outputs, plan.first_temporary(),
                       device.is_cuda()};

  // Whether an epilogue fits its call depends on strides that are known only after partitioning.
  // One that does not is cut short in the next round: first where it has rounded the result, then
  // whole.
  for (std::size_t cuts = 0;; cuts = input.alone.size(), plan.stages.clear()) {
    const GraphPartition partition = partition_graph(input);
    const LoweringContext context{identifier(name), graph, layouts, partition};
    for (const FusionGroup& group : partition.groups) {
      auto stages = lower(context, group);
      if (stages && !(device.is_cuda() && std::ranges::any_of(*stages, crowds_registers))) {
        std::ranges::move(*stages, std::back_inserter(plan.stages));
      } else if (!input.alone.insert(costs[group.call].rounded).second &&
                 !input.alone.insert(group.call).second) {
        throw_error(Error::Kind::runtime, "no kernel of ", graph.nodes[group.call].family->name(),
                    " fits a result of shape ", graph.nodes[group.call].shape);
      }
    }
    if (input.alone.size() > cuts) continue;
    plan.temporaries = partition.temporaries;
    if (workspace_limit) cut_into_strips(plan, *workspace_limit);
    return plan;
  }
}

}  // namespace tilery::detail
