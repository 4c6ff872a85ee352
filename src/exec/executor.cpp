// Chooses, builds and launches the kernels of a plan.
#include "exec/executor.hpp"

#include <algorithm>

#include "exec/tuner.hpp"
#include "runtime/parallel_jobs.hpp"

namespace tilery::detail {

namespace {

std::vector<Value> arguments_of(const ExternalCall& call, std::span<const Argument> arguments,
                                std::span<void* const> buffers, Device device) {
  std::vector<Value> values;
  for (const auto& operand : call.operands) {
    if (const auto* array = std::get_if<ExternalCall::Array>(&operand)) {
      const Placement& at = array->placement;
      const auto* data =
          static_cast<std::byte*>(buffers[at.buffer]) + (at.offset * size_of(at.dtype));
      values.emplace_back(Tensor::from_pointer(data, array->shape, at.strides, at.dtype, device));
    } else {
      values.emplace_back(value_of(std::get<ScalarSource>(operand), arguments));
    }
  }
  return values;
}

}  // namespace

std::vector<Candidate> candidates_for(const Program& program, Device device) {
  return device.is_cpu() ? cpu_candidates(program) : cuda_candidates(program, device.index());
}

Executor::Executor(ExecutionPlan plan, Device device, const BuildOptions& options)
    : plan_(std::move(plan)), device_(device) {
  std::vector<Build> builds;
  for (const auto& stage : plan_.stages) {
    builds.push_back(std::visit([&](const auto& call) { return add(call, options); }, stage));
  }
  parallel_jobs(builds.size(), device.is_cuda() ? most_compilers : 1, [&](std::size_t index) {
    if (builds[index]) launches_[index].executable = builds[index]();
  });
  // Kernels run one after another, so they share what lies past the temporaries.
  std::size_t most = 0;
  for (const Launch& launch : launches_) {
    if (launch.executable) most = std::max(most, launch.executable->workspace_bytes());
  }
  workspace_bytes_ = plan_.workspace_bytes + most;
}

Executor::Build Executor::add(const ProgramCall& call, const BuildOptions& options) {
  // Candidates may refer to their program, and `source` can outlive this executor.
  const auto program = std::make_shared<const Program>(call.program);
  const std::vector<Candidate> candidates = candidates_for(*program, device_);
  std::size_t choice =
      std::clamp<int>(options.candidate, 0, static_cast<int>(candidates.size()) - 1);
  if (options.tune && options.candidate < 0) {
    const std::optional<std::size_t> best =
        tuned_choice(*program, candidates, device_, options.stream);
    choice = best.value_or(0);
    provisional_ |= !best;
  }
  const Candidate& chosen = candidates[choice];
  launches_.emplace_back();
  kernels_.push_back({chosen.schedule, chosen.configuration, bytes_moved(*program),
                      [program, source = chosen.source] { return source(); }});
  return chosen.build;
}

Executor::Build Executor::add(const ExternalCall& call, const BuildOptions& options) {
  std::int64_t bytes = 0;
  for (const auto& operand : call.operands) {
    if (const auto* array = std::get_if<ExternalCall::Array>(&operand)) {
      bytes += element_count(array->shape) * size_of(array->placement.dtype);
    }
  }
  launches_.push_back({nullptr, options.kernels.at(call.name)});
  kernels_.push_back({"replacement", call.name, bytes, [] { return std::string(); }});
  return {};
}

void Executor::run(std::span<const Argument> arguments, std::span<void*> buffers, void* workspace,
                   Stream stream) const {
  auto* const base = static_cast<std::byte*>(workspace);
  std::ranges::transform(plan_.temporaries, buffers.last(plan_.temporaries.size()).begin(),
                         [base](std::int64_t offset) { return base + offset; });
  for (std::size_t index = 0; index < launches_.size(); ++index) {
    const auto& stage = plan_.stages[index];
    if (const auto* call = std::get_if<ProgramCall>(&stage)) {
      CallArray<Number> numbers(call->scalars.size());
      std::ranges::transform(call->scalars, numbers.span().begin(),
                             [&](const ScalarSource& source) {
                               return number_of(value_of(source, arguments), source.type);
                             });
      launches_[index].executable->run(
          {buffers.data(), numbers.span().data(), base + plan_.workspace_bytes, stream});
    } else {
      launches_[index].replacement(
          arguments_of(std::get<ExternalCall>(stage), arguments, buffers, device_), stream);
    }
  }
}

}  // namespace tilery::detail
