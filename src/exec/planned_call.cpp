// A plan holds the kernels for its own layout. Other strides go through the call cache.
#include "exec/planned_call.hpp"

#include <algorithm>

#include "exec/call_cache.hpp"
#include "graph/expr.hpp"
#include "runtime/gpu.hpp"
#include "runtime/memory.hpp"

namespace tilery::detail {
namespace {

/// CU_STREAM_PER_THREAD.
constexpr std::uintptr_t per_thread_stream = 2;
constexpr std::size_t most_idle_workspaces = 32;

/// Says all that a later call must keep.
std::string summary(const Argument& argument) {
  if (const auto* tensor = std::get_if<const Tensor*>(&argument)) {
    return join((*tensor)->dtype(), " ", (*tensor)->shape(), " on ", (*tensor)->device());
  }
  if (const auto* fixed = std::get_if<Fixed>(&argument)) return to_string(fixed->value);
  if (const auto* axes = std::get_if<const Dims*>(&argument)) return to_string(**axes);
  if (const auto* text = std::get_if<std::string_view>(&argument)) return join("\"", *text, "\"");
  return std::holds_alternative<std::monostate>(argument) ? "None" : "a number";
}

}  // namespace

PlannedCall::PlannedCall(std::shared_ptr<const Function> function, std::vector<Planned> arguments,
                         BuildOptions options)
    : Dispatcher(*function, options_),
      owner_(std::move(function)),
      arguments_(std::move(arguments)),
      options_(std::move(options)) {
  std::vector<Argument> borrowed;
  for (const Planned& argument : arguments_) borrowed.push_back(argument.borrowed());
  compiled_ = naming_errors(owner_->name(),
                            [&] { return Dispatcher::compile(borrowed, {}, options_.stream); });
  compiled_->check_numbers(borrowed);
  std::vector<Tensor> outs;
  for (const StridedArray& type : compiled_->outputs())
    outs.push_back(placeholder(type, compiled_->device()));
  keys_[0] = call_key(id(), borrowed, outs);
  keys_[1] = call_key(id(), borrowed, {});
}

std::shared_ptr<const CompiledCall> PlannedCall::find(std::string_view key) const {
  return key == keys_[0] || key == keys_[1] ? compiled_ : Dispatcher::find(key);
}

void PlannedCall::require_planned(std::span<const Argument> arguments) const {
  const std::size_t count = arguments_.size();
  if (arguments.size() != count) {
    throw_error(Error::Kind::type, "the plan takes ", count, " arguments, got ", arguments.size());
  }
  for (std::size_t index = 0; index < count; ++index) {
    const std::string planned = summary(arguments_[index].borrowed());
    if (summary(arguments[index]) == planned) continue;
    throw_error(Error::Kind::value, owner_->argument_name(index, count), " was planned as ",
                planned, ", got ", summary(arguments[index]));
  }
}

std::shared_ptr<const CompiledCall> PlannedCall::compile(std::span<const Argument> arguments,
                                                         std::span<const Tensor> outs,
                                                         Stream stream) const {
  require_planned(arguments);
  auto variant = Dispatcher::compile(arguments, outs, stream);
  for (std::size_t index = 0; !owner_->fills_out() && index < variant->outputs().size(); ++index) {
    const DType planned = compiled_->outputs()[index].dtype;
    if (variant->outputs()[index].dtype == planned) continue;
    throw_error(Error::Kind::type, "the result was planned as ", planned,
                ", but numbers of these kinds make it ", variant->outputs()[index].dtype);
  }
  return variant;
}

void PlannedCall::run(const CompiledCall& compiled, Caller& caller) const {
  const Device device = compiled.device();
  // A CUDA graph may be replayed on any stream, and after the plan is gone, so it needs its own.
  if (compiled.workspace_bytes() == 0 ||
      (device.is_cuda() && is_capturing(device.index(), caller.stream))) {
    return compiled.run(caller);
  }
  Workspace own{
      device.is_cuda() ? caller.stream : nullptr, {}, compiled.workspace_bytes(), nullptr};
  if (reinterpret_cast<std::uintptr_t>(own.stream) == per_thread_stream)
    own.thread = std::this_thread::get_id();
  {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find_if(idle_, [&](const Workspace& idle) {
      return idle.stream == own.stream && idle.thread == own.thread && idle.bytes >= own.bytes;
    });
    if (found != idle_.end()) {
      own = std::move(*found);
      idle_.erase(found);
    }
  }
  if (!own.memory) own.memory = allocate(own.bytes, device);
  compiled.run(caller, own.memory.get());
  const std::scoped_lock lock(mutex_);
  if (idle_.size() == most_idle_workspaces) idle_.erase(idle_.begin());
  idle_.push_back(std::move(own));
}

std::string PlannedCall::describe() const {
  std::string text = join("plan of ", owner_->name(), "\n");
  for (std::size_t index = 0; index < arguments_.size(); ++index) {
    text += join("  ", owner_->argument_name(index, arguments_.size()), ": ",
                 summary(arguments_[index].borrowed()), "\n");
  }
  for (const StridedArray& output : compiled_->outputs()) {
    text += join("  result: ", output.dtype, " ", output.shape, "\n");
  }
  text += join("  workspace: ", compiled_->workspace_bytes(), " bytes\n");
  const auto listed = [](std::string_view label, const auto& items) {
    std::string line;
    for (const auto& item : items) line += join(line.empty() ? label : ", ", item);
    return line.empty() ? line : line + "\n";
  };
  for (const PlannedKernel& kernel : compiled_->executor().list().describe()) {
    text += join("\n", kernel.schedule, " (", kernel.configuration, "), ", kernel.bytes, " bytes\n",
                 listed("  reads ", kernel.reads), listed("  writes ", kernel.writes),
                 listed(join("  launches ", kernel.name, " on "), kernel.grids), kernel.source());
  }
  return text;
}

}  // namespace tilery::detail
