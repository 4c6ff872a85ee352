// Sharing a range among threads: coverage, exceptions and fork.

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <stdexcept>
#include <string>
#include <vector>

#include <tilery/tile/cpu/parallel.hpp>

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

TEST_F(Parallel, AForkedChildRunsSerially) {
  ASSERT_TRUE(covers_once(100));
  const pid_t child = fork();
  if (child == 0) _exit(thread_count() == 1 && covers_once(100) ? 0 : 1);
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(thread_count(), 3);
}

}  // namespace
}  // namespace tilery::detail
