// Slow, independent jobs, such as compilations, on a few threads of their own.
#pragma once

#include <cstddef>
#include <functional>

namespace tilery::detail {

/// One for each processor that this process may use, as far as a quarter of the memory holds them.
std::size_t most_compilers();

/// Calls job(i) for each i below `count`, on this thread and up to `threads - 1` others, which end
/// before it returns. After a failure no later job starts, and the lowest one's is rethrown.
void parallel_jobs(std::size_t count, std::size_t threads,
                   const std::function<void(std::size_t)>& job);

}  // namespace tilery::detail
