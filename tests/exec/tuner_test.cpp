// The tuner, on candidates that are wrong or slow on purpose.
#include "exec/tuner.hpp"
#include "cpu/candidates.hpp"
#include "plan/program_builder.hpp"

#include <gtest/gtest.h>

#include <chrono>
#include <thread>

#include "runtime/scratch_cache.hpp"
#include "runtime/tuning_file.hpp"

namespace tilery::detail {
namespace {

constexpr int length = 1000;

/// Copies the first `count` elements, after a pause.
class Copier final : public evaluator::CpuKernel {
 public:
  Copier(int count, int milliseconds) : count_(count), pause_(milliseconds) {}

  void run(const Bindings& bindings) const override {
    std::this_thread::sleep_for(pause_);
    std::copy_n(static_cast<float*>(bindings.buffers[0]), count_,
                static_cast<float*>(bindings.buffers[1]));
  }

 private:
  int count_;
  std::chrono::milliseconds pause_;
};

using Tuner = test::ScratchCache;

TEST_F(Tuner, DropsAWrongCandidateAndRemembersTheWinner) {
  const auto copy_of = [](int count) {
    return copy_program("copy", {DType::float32, {count}, {1}},
                        {DType::float32, {count}, {1}, 16, 1});
  };
  Program program = copy_of(length);
  int builds = 0;
  const auto candidate = [&](const char* name, int count, int milliseconds) {
    return evaluator::make_candidate(program, "test", name,
                                     [=, &builds](const Program&, std::string*) {
                                       ++builds;
                                       return std::make_unique<Copier>(count, milliseconds);
                                     });
  };
  const std::array candidates = {candidate("misses one", length - 1, 0),
                                 candidate("right", length, 1)};
  EXPECT_EQ(tuned_choice(program, candidates, Device::cpu(), nullptr), 1);
  EXPECT_EQ(tuning_usage().results, 1U);
  program = copy_of(length + 1);
  EXPECT_EQ(tuned_choice(program, candidates, Device::cpu(), nullptr), 1);
  EXPECT_EQ(builds, 2);
}

}  // namespace
}  // namespace tilery::detail
