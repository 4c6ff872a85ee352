// Runs a function in several child processes at once.
#pragma once

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <vector>

namespace tilery::test {

/// Expects `work(0)` to `work(count - 1)` to return true.
void in_processes(int count, const auto& work) {
  std::vector<pid_t> children;
  for (int process = 0; process < count; ++process) {
    children.push_back(fork());
    if (children.back() == 0) [&]() noexcept { _exit(work(process) ? 0 : 1); }();
  }
  for (const pid_t child : children) {
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
}

}  // namespace tilery::test
