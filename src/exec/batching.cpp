#include "exec/batching.hpp"

#include <algorithm>
#include <set>

#include "cuda/batch.hpp"
#include "plan/in_place.hpp"

namespace tilery::detail {
namespace {

/// With fewer, a batch would save little, and would be one more kernel to compile.
constexpr std::size_t least_members = 4;

/// The end of the run of stages from `first` on that may run in any order. They write only results,
/// since a temporary's memory might be one that another of them still reads.
int end_of_run(const ExecutionPlan& plan, int first) {
  std::set<int> read;
  std::set<int> written;
  int end = first;
  for (; end < std::ssize(plan.stages); ++end) {
    const Program& program = plan.stages[end].program;
    if (program.call || !program.is_pointwise() || !identity_copies(program).empty()) break;
    const auto [reads, writes, bytes] = footprint_of(program);
    const auto waits = [&](const StridedArray& x) { return written.contains(x.buffer); };
    const auto clashes = [&](const StridedArray& x) {
      return waits(x) || read.contains(x.buffer) || x.buffer >= plan.first_temporary();
    };
    if (std::ranges::any_of(reads, waits) || std::ranges::any_of(writes, clashes)) break;
    for (const StridedArray& x : reads) read.insert(x.buffer);
    for (const StridedArray& x : writes) written.insert(x.buffer);
  }
  return end;
}

struct Member {
  Stage stage;
  std::optional<Launch> launch;
};

void batch_run(ExecutionPlan& plan, int first, int end, std::map<int, Launch>& batches) {
  std::vector<std::vector<Member>> kinds;
  std::map<std::string, std::size_t> places;
  for (const Stage& stage : std::span(plan.stages).subspan(first, end - first)) {
    std::optional<Launch> launch = emitter::batch_member(stage.program);
    const std::size_t place =
        launch ? places.try_emplace(launch->code->listing(), kinds.size()).first->second
               : kinds.size();
    kinds.resize(std::max(kinds.size(), place + 1));
    kinds[place].push_back({stage, std::move(launch)});
  }
  const auto pays = [](const std::vector<Member>& kind) {
    return kind.size() >= least_members && emitter::batch_capacity(kind[0].launch.value()) > 1;
  };
  if (std::ranges::none_of(kinds, pays)) return;
  // A counter that is updated in place must still be the old one when the other updates read it.
  std::ranges::stable_partition(
      kinds, [](const auto& kind) { return !kind[0].stage.program.shape.empty(); });

  int next = first;
  for (std::vector<Member>& kind : kinds) {
    const std::size_t capacity = pays(kind) ? emitter::batch_capacity(kind[0].launch.value()) : 0;
    std::vector<Launch> launches;
    std::vector<int> scalars = {0};
    for (Member& member : kind) {
      Stage& stage = plan.stages[next++] = std::move(member.stage);
      if (capacity == 0) continue;
      launches.push_back(std::move(member.launch.value()));
      scalars.push_back(scalars.back() + static_cast<int>(stage.scalars.size()));
      stage.batch = next - static_cast<int>(launches.size());
      if (launches.size() < capacity && &member != &kind.back()) continue;
      batches.emplace(stage.batch, emitter::batch_of(launches, scalars));
      launches.clear();
      scalars.resize(1);
    }
  }
}

}  // namespace

std::map<int, Launch> form_batches(ExecutionPlan& plan) {
  std::map<int, Launch> batches;
  for (int first = 0, end = 0; first < std::ssize(plan.stages); first = std::max(end, first + 1)) {
    end = end_of_run(plan, first);
    if (std::cmp_greater_equal(end - first, least_members)) batch_run(plan, first, end, batches);
  }
  return batches;
}

}  // namespace tilery::detail
