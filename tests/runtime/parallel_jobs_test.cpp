#include "runtime/parallel_jobs.hpp"

#include <gtest/gtest.h>

#include <latch>
#include <set>
#include <thread>
#include <vector>

namespace tilery::detail {
namespace {

TEST(ParallelJobs, RunsEachJobOnceOnAsManyThreadsAsAllowed) {
  for (const std::size_t threads : {1, 3}) {
    std::latch all_started(static_cast<std::ptrdiff_t>(threads));
    std::vector<std::vector<std::thread::id>> runs(50);
    parallel_jobs(runs.size(), threads, [&](std::size_t index) {
      if (index < threads) all_started.arrive_and_wait();
      runs[index].push_back(std::this_thread::get_id());
    });
    std::set<std::thread::id> used;
    for (const auto& run : runs) {
      ASSERT_EQ(run.size(), 1U);
      used.insert(run[0]);
    }
    EXPECT_EQ(used.size(), threads);
    EXPECT_TRUE(used.contains(std::this_thread::get_id()));
  }
}

TEST(ParallelJobs, RethrowsTheLowestFailureAndStartsNoMore) {
  std::latch both_started(2);
  const auto job = [&](std::size_t index) {
    ASSERT_LT(index, 2U);
    both_started.arrive_and_wait();
    throw index;
  };
  try {
    parallel_jobs(9, 2, job);
    FAIL();
  } catch (const std::size_t index) {
    EXPECT_EQ(index, 0U);
  }
}

}  // namespace
}  // namespace tilery::detail
