#include "runtime/parallel_jobs.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include <tilery/tile/cpu/parallel.hpp>

namespace tilery::detail {

std::size_t most_compilers() {
  constexpr int64 bytes_each = 200 << 20;  // NVRTC holds 100 MB, and more for a large kernel.
  cpu_set_t processors = {};
  sched_getaffinity(0, sizeof processors, &processors);
  const int64 fit = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 4 / bytes_each;
  return std::max<int64>(std::min<int64>(CPU_COUNT(&processors), fit), 1);
}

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
