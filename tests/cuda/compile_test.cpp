// NVRTC compiles every schedule with all values in registers. It needs no GPU.

#include <gtest/gtest.h>

#include "cuda/candidates.hpp"
#include "cuda/samples.hpp"
#include "support/contraction_examples.hpp"
#include "support/gpu.hpp"

namespace tilery::test {
namespace {

using detail::emitter::Machine;

void expect_registers_only(const detail::Candidate& candidate, const char* architecture) {
  for (const detail::Launch& launch : candidate.launches()) {
    const std::string source = launch.code->listing();
    const detail::Cubin cubin = detail::compile_cubin(source, architecture);
    EXPECT_GT(cubin.registers, 0);
    EXPECT_EQ(cubin.spilled_bytes, 0) << candidate.configuration << "\n" << source;
    EXPECT_EQ(cubin.stack_bytes, 0) << candidate.configuration << "\n" << source;
  }
}

TEST(GpuCompile, EveryScheduleWithoutSpills) {
  TILERY_NEEDS_NVRTC();
  std::set<std::string> schedules;
  samples([&](const Example& example) {
    for (const auto& candidate : one_a_schedule(list_candidates(example.program, hopper))) {
      expect_registers_only(candidate, "sm_90a");
      schedules.insert(candidate.schedule);
    }
  });
  EXPECT_EQ(schedules, every_schedule());
}

TEST(GpuCompile, LongRowsWithoutSpills) {
  TILERY_NEEDS_NVRTC();
  for (const int64 length : {4096, 5120, 50257, 131072}) {
    Example e("softmax", {2}, {length});
    e.output(examples::softmax(e, e.input({DType::bfloat16})), {DType::bfloat16});
    resize(e.program, {4096, length});
    expect_registers_only(list_candidates(e.program, hopper).front(), "sm_90a");
  }
}

TEST(GpuCompile, OtherArchitectures) {
  TILERY_NEEDS_NVRTC();
  Example e("layer_norm", {2}, {4096});
  e.output(examples::layer_norm(e, e.input({DType::bfloat16}), DType::bfloat16), {DType::bfloat16});
  expect_registers_only(detail::emitter::list_candidates(e.program, {108, 80}).front(), "sm_80");
  expect_registers_only(detail::emitter::list_candidates(e.program, {58, 89}).front(), "sm_89");
}

class GpuContractionCompile : public testing::TestWithParam<Machine> {};

TEST_P(GpuContractionCompile, WithoutSpills) {
  TILERY_NEEDS_NVRTC();
  using namespace examples;
  constexpr DType bf16 = DType::bfloat16;
  const int capability = GetParam().compute_capability;
  const std::string architecture =
      "sm_" + std::to_string(capability) + (capability == 90 ? "a" : "");
  for (const Example& example :
       {fused_linear({512, 512, 128, bf16, false, true}),
        matmul({.m = 512, .n = 512, .k = 64, .right_transposed = true, .tf32 = true}),
        convolution({.image = {1, 64, 32, 32}, .filters = 128, .dtype = bf16}),
        attention({1, 2, 2, 256, 256, 128, bf16, true})}) {
    const auto candidates = detail::emitter::list_candidates(example.program, GetParam());
    expect_registers_only(candidates.front(), architecture.c_str());
  }
}

// With two multiprocessors, small examples get the largest tiles.
INSTANTIATE_TEST_SUITE_P(Gpus, GpuContractionCompile,
                         testing::Values(Machine{2, 80, 163 << 10}, Machine{2, 89, 99 << 10},
                                         Machine{2, 90, 227 << 10}, Machine{2, 100, 227 << 10},
                                         Machine{2, 120, 99 << 10}),
                         [](const auto& gpu) {
                           return std::to_string(gpu.param.compute_capability);
                         });

}  // namespace
}  // namespace tilery::test
