#include "runtime/parallel_jobs.hpp"

#include <algorithm>
#include <atomic>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include <tilery/tile/cpu/parallel.hpp>

namespace tilery::detail {

void parallel_jobs(std::size_t count, std::size_t threads,
                   const std::function<void(std::size_t)>& job) {
  LowestFailure failure;
  std::atomic<int64> next = 0;
  const auto work = [&] {
    for (int64 index = next++; std::cmp_less(index, count); index = next++) {
      failure.attempt([&](int64 begin, int64 /*end*/) { job(begin); }, index, index + 1);
    }
  };
  std::vector<std::jthread> helpers;
  try {
    while (helpers.size() + 1 < std::min(count, threads)) helpers.emplace_back(work);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads will do.
  }
  work();
  helpers.clear();
  failure.rethrow();
}

}  // namespace tilery::detail
