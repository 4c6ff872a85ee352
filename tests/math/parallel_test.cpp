// Sharing a range among threads: coverage, helping, exceptions and fork.

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <tilery/tile/cpu/ranges.hpp>

namespace tilery::detail {
namespace {

bool covers_once(int64 count) {
  std::vector<int> visits(count);
  parallel_for(count, [&](int64 begin, int64 end) {
    for (int64 i = begin; i < end; ++i) ++visits[i];
  });
  return visits == std::vector<int>(count, 1);
}

class Parallel : public testing::Test {
  void SetUp() override { omp_set_num_threads(3); }
};

TEST_F(Parallel, CoversEachIndexOnce) {
  for (const int64 count : {0, 1, 2, 3, 100}) EXPECT_TRUE(covers_once(count));
}

TEST_F(Parallel, RethrowsTheLowestRangesException) {
  try {
    parallel_for(9, [](int64 begin, int64) {
      if (begin > 0) throw std::runtime_error(std::to_string(begin));
    });
    FAIL() << "nothing was thrown";
  } catch (const std::runtime_error& error) {
    EXPECT_STREQ(error.what(), "3");
  }
}

TEST_F(Parallel, HelpersTakeTheWorkOfAThreadThatIsHeldUp) {
  constexpr int count = 30;
  std::atomic<int64> done = 0;
  balanced_for(count, [&](int64 begin, int64 end) {
    while (begin == 0 && done < count - end) std::this_thread::yield();
    done += end - begin;
  });
  EXPECT_EQ(done, count);
}

TEST_F(Parallel, TheLowestFailureIsReportedThoughAHigherCameFirst) {
  std::atomic<bool> higher_threw = false;
  try {
    balanced_for(30, [&](int64 begin, int64 /*end*/) {
      while (begin == 0 && !higher_threw) std::this_thread::yield();
      if (begin == 20) higher_threw = true;
      if (begin == 20 || begin == 7) throw std::runtime_error(std::to_string(begin));
    });
    FAIL() << "nothing was thrown";
  } catch (const std::runtime_error& error) {
    EXPECT_STREQ(error.what(), "7");
  }
}

TEST_F(Parallel, AForkedChildRunsSerially) {
  ASSERT_TRUE(covers_once(100));
  const pid_t child = fork();
  if (child == 0) _exit(thread_count() == 1 && covers_once(100) ? 0 : 1);
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(thread_count(), 3);
}

TEST_F(Parallel, AForkedChildAndItsParentCanStartThreadsOfTheirOwn) {
  const auto team_size = [] {
    std::atomic<int> threads = 0;
#pragma omp parallel
    ++threads;
    return threads.load();
  };
  ASSERT_TRUE(covers_once(100));
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);  // The failure is a wait for ever.
    _exit(team_size() == 3 ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(team_size(), 3);
}

TEST(Ranges, GiveEachUnitToOneThreadHoweverManyCome) {
  for (const int count : {1, 7, 65, 10007}) {
    for (const auto& [planned, come] : {std::pair{3, 1}, {4, 4}, {70, 70}}) {
      Ranges ranges(count, planned);
      std::vector<std::atomic<int>> visits(count);
      const auto visit = [&](int64 begin, int64 end) {
        for (int64 i = begin; i < end; ++i) ++visits.at(i);
      };
      std::vector<std::jthread> threads(come);
      for (int i = 0; i < come; ++i) threads[i] = std::jthread([&, i] { ranges.work(i, visit); });
      threads.clear();
      EXPECT_EQ(std::ranges::count_if(visits, [](const auto& n) { return n == 1; }), count);
    }
  }
}

TEST(Ranges, AThreadStartsOnItsOwn) {
  std::vector<int64> starts;
  Ranges(8, 4).work(2, [&](int64 begin, int64 /*end*/) { starts.push_back(begin); });
  EXPECT_EQ(starts, (std::vector<int64>{4, 5, 6, 7, 0, 1, 2, 3}));
}

}  // namespace
}  // namespace tilery::detail
