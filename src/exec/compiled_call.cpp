// Builds a traced call, and runs it once every check has passed.
#include "exec/compiled_call.hpp"

#include <algorithm>

#include "graph/promotion.hpp"
#include "plan/aliasing.hpp"

namespace tilery::detail {
namespace {

/// Fewer take about as long as handing over Python's lock does.
constexpr double slow_steps = 1 << 16;

/// Bytes would not tell: a broadcast operand is small however long the work on it takes.
bool is_long(const Program& program) {
  auto steps = static_cast<double>(program.steps.size());
  for (const std::int64_t extent : program.kept) steps *= static_cast<double>(extent);
  for (const std::int64_t extent : program.swept) steps *= static_cast<double>(extent);
  return steps >= slow_steps || program.contraction.has_value();
}

void bind_arguments(std::span<const Argument> arguments, std::span<void*> buffers) {
  for (std::size_t slot = 0; slot < arguments.size(); ++slot) {
    if (const auto* tensor = std::get_if<const Tensor*>(&arguments[slot])) {
      buffers[slot] = (*tensor)->data();
    }
  }
}

std::size_t buffer_count(std::span<const Argument> arguments, const Executor& executor) {
  return arguments.size() + executor.plan().outputs.size() + executor.plan().temporaries.size();
}

}  // namespace

CompiledCall::CompiledCall(const Function& function, const TracedCall& call,
                           const BuildOptions& options)
    : device_(call.device),
      executor_(plan_graph(function.name(), call.graph, call.arguments, call.outputs, device_),
                device_, options),
      workspace_bytes_(executor_.workspace_bytes()) {
  is_slow_ = device_.is_cpu() && std::ranges::any_of(executor_.plan().stages, [](auto& stage) {
               const auto* call = std::get_if<ProgramCall>(&stage);
               return call == nullptr || is_long(call->program);
             });

  std::vector<Term> subjects;
  std::vector<ArrayType> measures;
  for (const auto& [subject, check] : call.graph.requirements) {
    if (subject->kind == Operation::Kind::scalar) {
      number_checks_.emplace_back(subject->slot, check);
    } else if (device_.is_cpu()) {
      subjects.push_back(subject);
      measures.push_back({graph::widest(graph::kind_of(subject->type)), {}, {}, sizeof(Number)});
      data_checks_.push_back(check);
    }
  }
  if (subjects.empty()) return;
  const Graph graph(subjects, call.graph.replaced);
  measurer_.emplace(plan_graph(function.name(), graph, call.arguments, measures), device_, options);
  workspace_bytes_ = std::max(workspace_bytes_, measurer_->workspace_bytes());
}

void CompiledCall::check_numbers(std::span<const Argument> arguments) const {
  for (const auto& [slot, check] : number_checks_) check(std::get<Scalar>(arguments[slot]));
}

void CompiledCall::check_data(std::span<const Argument> arguments, void* workspace) const {
  if (!measurer_) return;
  CallArray<void*> buffers(buffer_count(arguments, *measurer_));
  CallArray<Number> numbers(data_checks_.size());
  bind_arguments(arguments, buffers.span());
  for (std::size_t i = 0; i < data_checks_.size(); ++i) {
    buffers.span()[arguments.size() + i] = &numbers.span()[i];
  }
  measurer_->run(arguments, buffers.span(), workspace, nullptr);
  for (std::size_t i = 0; i < data_checks_.size(); ++i) {
    const Number number = numbers.span()[i];
    const bool real = graph::is_real(measurer_->plan().outputs[i].dtype);
    data_checks_[i](real ? Scalar(number.real) : Scalar(number.integer));
  }
}

bool CompiledCall::can_write(std::span<const Argument> arguments,
                             std::span<const Tensor> outs) const {
  const int count = static_cast<int>(arguments.size());
  for (int index = 0; index < std::ssize(outs); ++index) {
    for (int slot = 0; slot < count; ++slot) {
      const auto* input = std::get_if<const Tensor*>(&arguments[slot]);
      if (input == nullptr || (*input)->size() == 0 || outs[index].size() == 0) continue;
      const bool safe = (*input)->data() == outs[index].data()
                            ? runs_in_place(executor_.plan(), count + index, slot)
                            : !aliases(**input, outs[index]);
      if (!safe) return false;
    }
  }
  return true;
}

void CompiledCall::run(Caller& caller, void* workspace) const {
  const std::span<const Argument> arguments = caller.arguments;
  check_numbers(arguments);
  CallArray<void*> storage(buffer_count(arguments, executor_));
  const std::span<void*> buffers = storage.span();
  bind_arguments(arguments, buffers);
  for (std::size_t index = 0; index < outputs().size(); ++index) {
    const Tensor& result = caller.outs.empty() ? caller.allocate(index, outputs()[index], device_)
                                               : caller.outs[index];
    buffers[arguments.size() + index] = result.data();
  }
  if (workspace == nullptr && workspace_bytes_ != 0)
    workspace = caller.workspace(workspace_bytes_, device_);
  const auto launch = [&] {
    check_data(arguments, workspace);
    executor_.run(arguments, buffers, workspace, caller.stream);
  };
  is_slow_ ? caller.wait_for(std::cref(launch)) : launch();
}

}  // namespace tilery::detail
