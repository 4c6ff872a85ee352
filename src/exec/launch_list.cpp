// Chooses a candidate for each stage, and places the memory that they need.
#include "exec/launch_list.hpp"

#include <algorithm>
#include <set>

#include "cpu/candidates.hpp"
#include "cuda/candidates.hpp"
#include "exec/batching.hpp"
#include "exec/tuner.hpp"
#include "runtime/message.hpp"

namespace tilery::detail {
namespace {

std::vector<std::string> buffer_names(const ExecutionPlan& plan,
                                      std::span<const StridedArray> arrays) {
  std::set<int> buffers;
  for (const StridedArray& array : arrays) buffers.insert(array.buffer);
  const auto arguments = static_cast<int>(plan.arguments.size());
  std::vector<std::string> names;
  for (const int buffer : buffers) {
    if (buffer == in_scratch) {
      names.emplace_back("scratch");
    } else if (buffer >= plan.first_temporary()) {
      names.push_back(join("temporary ", buffer - plan.first_temporary()));
    } else {
      names.push_back(buffer < arguments ? join("argument ", buffer)
                                         : join("result ", buffer - arguments));
    }
  }
  return names;
}

}  // namespace

std::vector<Candidate> candidates_for(const Program& program, Device device,
                                      std::optional<std::int64_t> room) {
  std::vector<Candidate> all;
  if (device.is_cpu()) {
    all = evaluator::list_candidates(program, evaluator::instruction_set());
  } else {
    emitter::Machine machine = emitter::machine_of(device.index());
    machine.scratch_limit = std::min(machine.scratch_limit, room.value_or(machine.scratch_limit));
    all = emitter::list_candidates(program, machine);
  }
  if (!room) return all;
  const auto bytes = [](const Candidate& candidate) {
    return scratch_bytes_of(candidate.launches());
  };
  const std::int64_t most = std::max(*room, bytes(std::ranges::min(all, {}, bytes)));
  std::erase_if(all, [&](const Candidate& candidate) { return bytes(candidate) > most; });
  return all;
}

LaunchList::LaunchList(ExecutionPlan stages, Device on, const BuildOptions& options)
    : plan(std::move(stages)), device(on) {
  std::vector<std::int64_t> scratch(plan.stages.size());
  std::optional<std::int64_t> room = options.workspace_limit;
  if (room) {
    // Whole granules of memory are handed out, so the last one is not counted on.
    const std::int64_t taken = place_memory(plan, scratch, options.donated).workspace_bytes;
    room = std::max<std::int64_t>(*room - taken, 0) / memory_granule * memory_granule;
  }
  std::map<int, Launch> batches;
  if (device.is_cuda() && options.candidate < 0) batches = form_batches(plan);
  for (const Stage& stage : plan.stages) {
    if (stage.batch >= 0) {
      schedules.emplace_back("batch");
      launches.emplace_back();
      if (stage.batch + 1 == std::ssize(launches))
        launches.back().push_back(std::move(batches.at(stage.batch)));
      continue;
    }
    const std::vector<Candidate> candidates = candidates_for(stage.program, device, room);
    std::optional<std::size_t> choice =
        std::clamp<int>(options.candidate, 0, static_cast<int>(candidates.size()) - 1);
    if (options.tune && options.candidate < 0)
      choice = tuned_choice(stage.program, candidates, device, options.stream);
    is_provisional |= !choice;
    const Candidate& chosen = candidates[choice.value_or(0)];
    schedules.push_back(chosen.schedule);
    launches.push_back(chosen.launches());
    scratch[launches.size() - 1] = scratch_bytes_of(launches.back());
  }
  const bool branches = device.is_cuda() && !room && plan.stages.size() >= least_replayed;
  memory = place_memory(plan, scratch, options.donated, branches ? least_replayed : 0);
  if (memory.workspace_bytes > options.workspace_limit.value_or(memory.workspace_bytes)) {
    throw_error(Error::Kind::value, "this plan needs ", memory.workspace_bytes,
                " bytes of workspace, but workspace_limit is ", *options.workspace_limit);
  }
}

std::vector<PlannedKernel> LaunchList::describe() const {
  std::vector<PlannedKernel> kernels;
  for (const std::vector<Launch>& stage : launches) {
    for (const Launch& launch : stage) {
      kernels.push_back({launch.schedule,
                         launch.configuration,
                         launch.footprint.bytes,
                         [code = launch.code] { return code->listing(); },
                         launch.name,
                         {launch.grids.begin(), launch.grids.end()},
                         buffer_names(plan, launch.footprint.reads),
                         buffer_names(plan, launch.footprint.writes)});
    }
  }
  return kernels;
}

}  // namespace tilery::detail
