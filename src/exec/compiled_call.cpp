// Builds a traced call, and runs it once every check has passed.
#include "exec/compiled_call.hpp"

#include <algorithm>

#include "graph/promotion.hpp"
#include "plan/aliasing.hpp"
#include "runtime/bad_index.hpp"
#include "runtime/memory.hpp"
#include "runtime/message.hpp"

namespace tilery::detail {
namespace {

/// Fewer take about as long as handing over Python's lock does.
constexpr double slow_steps = 1 << 16;

/// Bytes would not tell: a broadcast operand is small however long the work on it takes.
bool is_long(const Stage& stage) {
  const Program& program = stage.program;
  return program.call || static_cast<double>(program.steps.size()) *
                                 static_cast<double>(element_count(program.shape)) >=
                             slow_steps;
}

const BuildOptions& checked(const BuildOptions& options, const TracedCall& call) {
  if (options.workspace_limit.value_or(0) < 0) {
    throw_error(Error::Kind::value, "workspace_limit must not be negative, got ",
                *options.workspace_limit);
  }
  for (const int position : options.donated) {
    if (position >= 0 && position < std::ssize(call.arguments) && call.is_array[position]) continue;
    throw_error(Error::Kind::value, "donated must hold positions of array arguments, got ",
                position);
  }
  return options;
}

/// One of a call's arrays, by the bytes that it spans.
struct Spanned {
  MemorySpan span;
  const Tensor* tensor = nullptr;
  int out = -1;       ///< Its position, if it is an out,
  int argument = -1;  ///< or else here.
};

}  // namespace

CompiledCall::CompiledCall(const Function& function, const TracedCall& call,
                           const BuildOptions& options)
    : device_(call.device),
      name_(function.name()),
      families_(call.families),
      executor_(plan_graph(name_, call.graph, call.arguments, call.outputs, device_,
                           checked(options, call).workspace_limit),
                device_, options),
      in_place_(executor_.plan()),
      donated_(options.donated),
      workspace_bytes_(executor_.workspace_bytes()),
      is_slow_(device_.is_cpu() && std::ranges::any_of(executor_.plan().stages, is_long)) {
  std::vector<Term> subjects;
  std::vector<StridedArray> measures;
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
  BuildOptions first_pass = options;
  first_pass.donated.clear();
  measurer_.emplace(plan_graph(name_, Graph(subjects, call.options), call.arguments, measures,
                               device_, options.workspace_limit),
                    device_, first_pass);
  workspace_bytes_ = std::max(workspace_bytes_, measurer_->workspace_bytes());
}

void CompiledCall::check_numbers(std::span<const Argument> arguments) const {
  for (const auto& [slot, check] : number_checks_) check(std::get<Scalar>(arguments[slot]));
}

void CompiledCall::check_data(std::span<const Argument> arguments, void* workspace) const {
  if (!measurer_) return;
  CallArray<Number> numbers(data_checks_.size());
  CallArray<void*> addresses(data_checks_.size());
  std::ranges::transform(numbers.span(), addresses.span().begin(), [](Number& x) { return &x; });
  measurer_->run(arguments, addresses.span(), workspace, nullptr);
  for (std::size_t i = 0; i < data_checks_.size(); ++i) {
    const Number number = numbers.span()[i];
    const bool real = graph::is_real(measurer_->plan().outputs[i].dtype);
    data_checks_[i](real ? Scalar(number.real) : Scalar(number.integer));
  }
}

std::vector<bool> CompiledCall::blocked_outs(std::span<const Argument> arguments,
                                             std::span<const Tensor> outs) const {
  std::vector<bool> blocked;
  if (outs.empty() && donated_.empty()) return blocked;
  CallArray<Spanned> storage(arguments.size() + outs.size());
  std::size_t count = 0;
  const auto add = [&](const Tensor& tensor, int out, int argument) {
    if (tensor.size() != 0) storage.span()[count++] = {memory_span(tensor), &tensor, out, argument};
  };
  for (int index = 0; index < std::ssize(outs); ++index) add(outs[index], index, -1);
  for (int slot = 0; slot < std::ssize(arguments); ++slot) {
    if (const auto* input = std::get_if<const Tensor*>(&arguments[slot])) add(**input, -1, slot);
  }
  const auto meet = [&](const Spanned& a, const Spanned& b) {
    for (const int slot : {a.argument, b.argument}) {
      if (std::ranges::count(donated_, slot) == 0 || !aliases(*a.tensor, *b.tensor)) continue;
      throw_error(Error::Kind::value, name_, ": argument ", slot,
                  " is donated, and must not overlap another array");
    }
    if (a.out < 0) return;
    if (b.out >= 0 && aliases(*a.tensor, *b.tensor)) {
      throw_error(Error::Kind::value, name_, ": the arrays in out must not overlap, but ", b.out,
                  " and ", a.out, " do");
    }
    if (b.out >= 0) return;
    const bool safe = a.tensor->data() == b.tensor->data() ? in_place_.allows(a.out, b.argument)
                                                           : !aliases(*a.tensor, *b.tensor);
    if (safe) return;
    blocked.resize(outs.size());
    blocked[a.out] = true;
  };
  // In the order of their addresses, each array need meet only the next few.
  const std::span<Spanned> all = storage.span().first(count);
  std::ranges::sort(all, {}, [](const Spanned& x) { return x.span.begin; });
  for (auto a = all.begin(); a != all.end(); ++a) {
    for (auto b = a + 1; b != all.end() && b->span.begin < a->span.begin + a->span.bytes; ++b) {
      a->out > b->out ? meet(*a, *b) : meet(*b, *a);
    }
  }
  return blocked;
}

void CompiledCall::run(Caller& caller, void* workspace) const {
  const std::span<const Argument> arguments = caller.arguments;
  if (device_.is_cuda()) report_bad_index(device_.index(), caller.stream);
  check_numbers(arguments);
  CallArray<void*> results(outputs().size());
  for (std::size_t index = 0; index < outputs().size(); ++index) {
    const Tensor& result = caller.outs.empty() ? caller.allocate(index, outputs()[index], device_)
                                               : caller.outs[index];
    results.span()[index] = result.data();
  }
  if (workspace == nullptr && workspace_bytes_ != 0)
    workspace = caller.workspace(workspace_bytes_, device_);
  const auto launch = [&] {
    check_data(arguments, workspace);
    executor_.run(arguments, results.span(), workspace, caller.stream);
  };
  is_slow_ ? caller.wait_for(std::cref(launch)) : launch();
}

}  // namespace tilery::detail
