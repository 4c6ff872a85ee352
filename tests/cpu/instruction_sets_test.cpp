// The setting that forces an instruction set. It is read once, so each case has its own process.

#include <gtest/gtest.h>

#include <cstdio>
#include <cstdlib>

#include <tilery/core/error.hpp>

#include "cpu/routines.hpp"

namespace tilery::detail::evaluator {
namespace {

[[noreturn]] void report_choice(const char* setting) {
  setenv("TILERY_CPU_ISA", setting, 1);
  try {
    std::fprintf(stderr, "chose %s", instruction_set().name.data());
  } catch (const Error& error) {
    std::fputs(error.what(), stderr);
  }
  std::_Exit(0);
}

TEST(InstructionSetDeathTest, FollowsTheSetting) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto exits = testing::ExitedWithCode(0);
  EXPECT_EXIT(report_choice(""), exits, "chose " + std::string(instruction_sets().front().name));
  EXPECT_EXIT(report_choice("baseline"), exits, "chose baseline");
  EXPECT_EXIT(report_choice("mmx"), exits, "TILERY_CPU_ISA must name .*baseline.*mmx");
}

}  // namespace
}  // namespace tilery::detail::evaluator
