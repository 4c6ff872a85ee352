// Places a plan's temporaries. Each holds its memory from its first stage to its last, and what is
// free again serves later ones.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "plan/execution_plan.hpp"

namespace tilery::detail {

/// Memory is handed out in multiples of this: two cache lines of a GPU, as its allocator gives.
inline constexpr std::int64_t memory_granule = 256;

struct MemoryPlan {
  struct Place {
    int argument = -1;        ///< The donated one whose memory it is in, or -1 for the workspace.
    std::int64_t offset = 0;  ///< In bytes.
  };

  std::vector<Place> temporaries;
  std::vector<Place> scratch;  ///< Of each stage.
  std::int64_t workspace_bytes = 0;
};

/// `scratch_bytes` has an entry for each stage. The arguments in `donated` may be overwritten once
/// they have been read for the last time. With a `delay`, a small temporary keeps its memory for
/// that many more stages, since stages that share memory cannot run side by side.
MemoryPlan place_memory(const ExecutionPlan& plan, std::span<const std::int64_t> scratch_bytes,
                        std::span<const int> donated = {}, std::size_t delay = 0);

}  // namespace tilery::detail
