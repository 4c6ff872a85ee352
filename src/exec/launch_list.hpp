// LaunchList: all that planning yields. It has the kernels of every stage, and a place for every
// temporary, and nothing in it has been compiled.
#pragma once

#include <utility>
#include <vector>

#include <tilery/plan.hpp>

#include "plan/launch.hpp"
#include "plan/memory.hpp"

namespace tilery::detail {

/// With fewer kernels, starting a graph takes the host about as long as starting them does.
inline constexpr std::size_t least_replayed = 8;

struct BuildOptions : PlanOptions {
  /// For tests: take this candidate of each program, or its last if it has fewer.
  int candidate = -1;
};

/// Best first. With `room`, only those whose scratch memory fits it, or else the one that comes
/// closest.
std::vector<Candidate> candidates_for(const Program& program, Device device,
                                      std::optional<std::int64_t> room = {});

struct LaunchList {
  LaunchList(ExecutionPlan stages, Device on, const BuildOptions& options);

  /// Every launch, for people to read.
  [[nodiscard]] std::vector<PlannedKernel> describe() const;

  ExecutionPlan plan;
  Device device;
  std::vector<std::string> schedules;         ///< Of the candidate that each stage has taken.
  std::vector<std::vector<Launch>> launches;  ///< Likewise. A batch's is its first stage's.
  MemoryPlan memory;
  /// Whether it would have been tuned, had a CUDA graph not been capturing.
  bool is_provisional = false;
};

}  // namespace tilery::detail
