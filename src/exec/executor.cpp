#include "exec/executor.hpp"

#include <algorithm>
#include <optional>
#include <unordered_set>

#include "exec/dependencies.hpp"
#include "plan/in_place.hpp"
#include "runtime/bad_index.hpp"
#include "runtime/gpu.hpp"
#include "runtime/parallel_jobs.hpp"

namespace tilery::detail {
namespace {

/// Adds a stage, and gives those that it must wait for.
std::vector<int> add_stage(Dependencies& dependencies, const Stage& stage,
                           std::span<const Launch> launches, const Bindings& bindings) {
  const Program& program = stage.program;
  const Footprint footprint = stage.batch >= 0 ? launches[0].footprint : footprint_of(program);
  const std::int64_t scratch = scratch_bytes_of(launches);
  std::vector<Dependencies::Access> accesses;
  const auto note = [&](const void* data, Reach reach, std::int64_t size, bool writes) {
    const auto address = reinterpret_cast<std::uintptr_t>(data);
    accesses.push_back({address + (reach.begin * size), address + (reach.end * size), writes});
  };
  for (const bool writes : {false, true}) {
    for (const StridedArray& x : writes ? footprint.writes : footprint.reads) {
      note(bindings.address_of(x), reach_of(x.shape, x.strides), size_of(x.dtype), writes);
    }
  }
  if (scratch > 0) note(bindings.scratch, {0, scratch}, 1, true);
  // The blocks of a call with scratch memory may wait for each other, so all must find a place.
  return dependencies.add(std::move(accesses), program.call && scratch > 0);
}

}  // namespace

Executor::Executor(ExecutionPlan plan, Device device, const BuildOptions& options)
    : list_(std::move(plan), device, options) {
  for (const Stage& stage : list_.plan.stages) {
    stages_.push_back(
        {std::vector<std::shared_ptr<const Executable>>(list_.launches[stages_.size()].size()),
         scalars_.size(), identity_copies(stage.program)});
    scalars_.insert(scalars_.end(), stage.scalars.begin(), stage.scalars.end());
  }
  load();
}

void Executor::load() {
  struct Job {
    const Code* code;
    std::shared_ptr<const Executable>* kernel;
  };
  const Device device = list_.device;
  // Only the first of equal kernels has to be compiled, so only those get threads.
  std::vector<Job> distinct;
  std::vector<Job> others;
  std::unordered_set<std::string> seen;
  bool replayable = true;
  for (std::size_t stage = 0; stage < stages_.size(); ++stage) {
    for (std::size_t i = 0; i < stages_[stage].kernels.size(); ++i) {
      const Code& code = *list_.launches[stage][i].code;
      const bool compiles = device.is_cuda() && seen.insert(code.listing()).second;
      (compiles ? distinct : others).push_back({&code, &stages_[stage].kernels[i]});
      replayable &= code.is_replayable();
      if (code.reports_bad_indices()) bad_index_ = bad_index_record(device.index());
    }
  }
  const auto run = [&](const Job& job) {
    *job.kernel = job.code->load(device.is_cuda() ? device.index() : -1);
  };
  if (!distinct.empty()) {
    parallel_jobs(distinct.size(), most_compilers(),
                  [&](std::size_t index) { run(distinct[index]); });
  }
  std::ranges::for_each(others, run);
  if (replayable && distinct.size() + others.size() >= least_replayed) {
    replay_ = std::make_unique<Replay>(device.index());
  }
}

void Executor::run(std::span<const Argument> arguments, std::span<void* const> outputs,
                   void* workspace, Stream stream) const {
  CallArray<void*> addresses(plan().first_temporary() + plan().temporaries.size());
  const std::span<void*> buffers = addresses.span();
  std::ranges::transform(arguments, buffers.begin(), [](const Argument& argument) {
    const auto* tensor = std::get_if<const Tensor*>(&argument);
    return tensor != nullptr ? (*tensor)->data() : nullptr;
  });
  std::ranges::copy(outputs, buffers.subspan(arguments.size()).begin());
  CallArray<Number> numbers(scalars_.size());
  std::ranges::transform(scalars_, numbers.span().begin(), [&](const ScalarSource& source) {
    return number_of(source.slot < 0 ? source.value : std::get<Scalar>(arguments[source.slot]),
                     source.type);
  });

  const auto enqueue = [&](Stream on) { launch(buffers, numbers.span().data(), workspace, on); };
  if (!replay_) return enqueue(stream);
  std::string key;
  const auto add = [&](std::span<const std::byte> bytes) {
    key.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  };
  add(std::as_bytes(buffers.first(plan().first_temporary())));
  add(std::as_bytes(numbers.span()));
  add(std::as_bytes(std::span(&workspace, 1)));
  replay_->run(std::move(key), stream, enqueue);
}

void Executor::launch(std::span<void*> buffers, const Number* scalars, void* workspace,
                      Stream stream) const {
  const auto address_of = [&](MemoryPlan::Place place) -> void* {
    return static_cast<std::byte*>(place.argument < 0 ? workspace : buffers[place.argument]) +
           place.offset;
  };
  const MemoryPlan& memory = list_.memory;
  std::ranges::transform(memory.temporaries, buffers.last(memory.temporaries.size()).begin(),
                         address_of);
  const auto is_in_place = [&](std::pair<int, int> copy) {
    return buffers[copy.first] == buffers[copy.second];
  };
  std::optional<CaptureBranches> branches;
  if (replay_ && is_capturing(list_.device.index(), stream))
    branches.emplace(list_.device.index(), stream);
  Dependencies dependencies;
  for (std::size_t index = 0; index < stages_.size(); ++index) {
    const auto& [kernels, first_scalar, copies] = stages_[index];
    if (kernels.empty() || (!copies.empty() && std::ranges::all_of(copies, is_in_place))) continue;
    const Bindings bindings{buffers.data(), scalars + first_scalar,
                            address_of(memory.scratch[index]), stream, bad_index_};
    if (branches) {
      branches->continue_from(
          add_stage(dependencies, plan().stages[index], list_.launches[index], bindings));
    }
    for (const auto& kernel : kernels) kernel->run(bindings);
    if (branches) branches->end_part();
  }
  if (branches) branches->continue_from(dependencies.last());
}

}  // namespace tilery::detail
