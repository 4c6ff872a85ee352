// Matmul, convolution, attention and scatter-add on the GPU, against the oracle.

#include <gtest/gtest.h>

#include <cstdlib>

#include "cuda/on_gpu.hpp"
#include "cuda/samples.hpp"
#include "support/contraction_examples.hpp"
#include "support/errors.hpp"
#include "support/gpu.hpp"
#include "support/scatter_examples.hpp"

namespace tilery::test {
namespace {

using namespace examples;

constexpr int shards = 16;

/// Enough work for copies of factors, the im2col mode, and more tiles than there are blocks.
void large(const Visit& visit) {
  constexpr DType bf16 = DType::bfloat16;
  visit(matmul({2100, 2311, 24, bf16, false, true}));
  visit(matmul({300, 250, 331, bf16, true, false}));
  // TF32 as it lies, and with one factor copied or both.
  visit(fused_linear({.m = 700, .n = 520, .k = 100, .right_transposed = true, .tf32 = true}));
  visit(matmul({.m = 300, .n = 264, .k = 236, .tf32 = true}));
  visit(matmul({.m = 260, .n = 257, .k = 259, .left_transposed = true, .tf32 = true}));
  visit(fused_linear({.m = 1100, .n = 1288, .k = 16, .dtype = bf16, .batch = {2}}));
  visit(attention_as_bools());
  visit(convolution({{3, 64, 23, 19}, 40, {3, 2}, {2, 1}, {1, 3}, {1, 2}, bf16}));
  visit(convolution({{4, 32, 25, 24}, 32, {3, 3}, {1, 1}, {1, 1}, {1, 1}, bf16, false}));
  visit(attention({3, 24, 8, 300, 330, 16, bf16, true}));
  // The queries of 12 of a group's 24 heads fill a tile.
  visit(attention({2, 48, 2, 9, 1100, 16, bf16, true, {1100, 700}}));
}

class GpuContractions : public testing::TestWithParam<int> {};

TEST_P(GpuContractions, MatchTheOracle) {
  TILERY_NEEDS_GPU();
  int count = 0;
  // Unless all are wanted: the first of each schedule, and one more, in rotation.
  const auto candidates = [&](const detail::Program& program) {
    const std::vector<detail::Candidate> all = gpu_candidates(program);
    if (std::getenv("TILERY_TEST_FULL") != nullptr) return all;  // NOLINT(concurrency-mt-unsafe)
    std::vector<detail::Candidate> some = one_a_schedule(all);
    some.push_back(all[count % all.size()]);
    return some;
  };
  const BackEnd on_gpu{candidates, run_on_gpu};
  const Visit visit = [&](const Example& example) {
    if (count++ % shards == GetParam()) check(on_gpu, example);
  };
  for (const auto family : {large, matmuls, thin_matmuls, epilogues, convolutions, attentions,
                            decodings, scatter_adds}) {
    family(visit);
  }
}

TEST(GpuContraction, RefusesMisalignedElements) {
  std::vector programs(4, fused_linear({64, 64, 64}).program);
  programs[0].call->operands[0].alignment = 2;
  programs[1].inputs[0].alignment = 1;
  programs[2].outputs[1].array.alignment = 2;
  programs[3] = summed_rows({{8}, {8}}, DType::float32).program;
  programs[3].inputs[0].alignment = 1;
  for (const detail::Program& program : programs) {
    const auto list = [&] { return detail::emitter::list_candidates(program, hopper); };
    EXPECT_TRUE(throws(list, "multiples of their size"));
  }
}

INSTANTIATE_TEST_SUITE_P(Shard, GpuContractions, testing::Range(0, shards));

}  // namespace
}  // namespace tilery::test
