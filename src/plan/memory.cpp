#include "plan/memory.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include <tilery/core/arithmetic.hpp>

#include "plan/aliasing.hpp"

namespace tilery::detail {
namespace {

using Place = MemoryPlan::Place;

/// A kernel that moves no more than this leaves most of a GPU idle.
constexpr std::int64_t most_delayed_bytes = 2 << 20;

/// A best-fit allocator, in which free neighbours merge. Only the workspace can grow.
class Arena {
 public:
  Place take(std::int64_t bytes) {
    bytes = round_up(bytes, memory_granule);
    if (bytes == 0) return {};
    const auto fit = by_size_.lower_bound({bytes, {-1, 0}});
    if (fit != by_size_.end()) {
      const auto [size, start] = *fit;
      remove(by_start_.find(start));
      give({start.first, start.second + bytes}, size - bytes);
      return {start.first, start.second};
    }
    const std::int64_t offset = reclaim_before({-1, end_}).second;
    end_ = offset + bytes;
    return {-1, offset};
  }

  void give(Place place, std::int64_t bytes) {
    bytes = round_up(bytes, memory_granule);
    if (bytes == 0) return;
    std::int64_t end = place.offset + bytes;
    if (const auto next = by_start_.find({place.argument, end}); next != by_start_.end()) {
      end += next->second;
      remove(next);
    }
    const Start start = reclaim_before({place.argument, place.offset});
    by_start_.emplace(start, end - start.second);
    by_size_.emplace(end - start.second, start);
  }

  [[nodiscard]] std::int64_t workspace_bytes() const { return end_; }

 private:
  using Start = std::pair<int, std::int64_t>;
  using Blocks = std::map<Start, std::int64_t>;

  void remove(Blocks::iterator block) {
    by_size_.erase({block->second, block->first});
    by_start_.erase(block);
  }

  /// If a free block ends at `start`, removes it and gives its own start.
  Start reclaim_before(Start start) {
    const auto next = by_start_.lower_bound(start);
    if (next == by_start_.begin()) return start;
    const auto [before, size] = *std::prev(next);
    if (Start(before.first, before.second + size) != start) return start;
    remove(std::prev(next));
    return before;
  }

  Blocks by_start_;
  std::set<std::pair<std::int64_t, Start>> by_size_;
  std::int64_t end_ = 0;
};

/// The bytes from an argument's address on that are all its own, in whole granules.
std::int64_t reusable_bytes(const StridedArray& argument) {
  const Reach reach = reach_of(argument.shape, argument.strides);
  const bool dense = reach.begin == 0 && reach.end == element_count(argument.shape) &&
                     !aliases_itself(argument.shape, argument.strides);
  return dense && argument.alignment == 16 ? argument.bytes() / memory_granule * memory_granule : 0;
}

}  // namespace

MemoryPlan place_memory(const ExecutionPlan& plan, std::span<const std::int64_t> scratch_bytes,
                        std::span<const int> donated, std::size_t delay) {
  const int first = plan.first_temporary();
  std::vector<std::set<int>> used;
  std::vector<int> remaining(first + plan.temporaries.size());
  for (const Stage& stage : plan.stages) {
    const Footprint footprint = footprint_of(stage.program);
    std::set<int>& buffers = used.emplace_back();
    for (const StridedArray& array : footprint.reads) buffers.insert(array.buffer);
    for (const StridedArray& array : footprint.writes) buffers.insert(array.buffer);
    for (const int buffer : buffers) ++remaining[buffer];
  }

  MemoryPlan memory;
  memory.temporaries.resize(plan.temporaries.size());
  std::vector<bool> placed(plan.temporaries.size());
  std::vector<std::int64_t> given(first);
  Arena arena;
  for (const int argument : std::set(donated.begin(), donated.end())) {
    given[argument] = reusable_bytes(plan.arguments[argument]);
    if (remaining[argument] == 0) arena.give({argument}, given[argument]);
  }
  std::vector<std::vector<std::pair<Place, std::int64_t>>> delayed(used.size() + delay);
  for (std::size_t stage = 0; stage < used.size(); ++stage) {
    const auto release = [&](Place place, std::int64_t bytes) {
      delayed[stage + (bytes <= most_delayed_bytes ? delay : 0)].emplace_back(place, bytes);
    };
    for (const int buffer : used[stage]) {
      if (buffer < first || placed[buffer - first]) continue;
      placed[buffer - first] = true;
      memory.temporaries[buffer - first] = arena.take(plan.temporaries[buffer - first]);
    }
    release(memory.scratch.emplace_back(arena.take(scratch_bytes[stage])), scratch_bytes[stage]);
    for (const int buffer : used[stage]) {
      if (--remaining[buffer] != 0) continue;
      if (buffer < first) {
        arena.give({buffer}, given[buffer]);
      } else {
        release(memory.temporaries[buffer - first], plan.temporaries[buffer - first]);
      }
    }
    for (const auto& [place, bytes] : delayed[stage]) arena.give(place, bytes);
  }
  memory.workspace_bytes = arena.workspace_bytes();
  return memory;
}

}  // namespace tilery::detail
