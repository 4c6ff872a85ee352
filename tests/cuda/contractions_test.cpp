// Every candidate of matmul, convolution and attention, on the GPU, against the oracle.

#include <gtest/gtest.h>

#include "cuda/on_gpu.hpp"
#include "support/contraction_examples.hpp"
#include "support/gpu.hpp"

namespace tilery::test {
namespace {

using namespace examples;

constexpr int shards = 16;

/// Enough work for copies of factors, the im2col mode, and more tiles than there are blocks.
void large(const Visit& visit) {
  constexpr DType bf16 = DType::bfloat16;
  visit(matmul({2100, 2311, 24, bf16, false, true}));
  visit(matmul({300, 250, 331, bf16, true, false}));
  visit(convolution({{3, 64, 23, 19}, 40, {3, 2}, {2, 1}, {1, 3}, {1, 2}, bf16}));
  visit(convolution({{4, 32, 25, 24}, 32, {3, 3}, {1, 1}, {1, 1}, {1, 1}, bf16, false}));
  visit(attention({3, 24, 8, 300, 330, 16, bf16, true}));
}

class GpuContractions : public testing::TestWithParam<int> {};

TEST_P(GpuContractions, MatchTheOracle) {
  TILERY_NEEDS_GPU();
  const BackEnd on_gpu{
      [](const detail::Program& program) { return detail::cuda_candidates(program, 0); },
      run_on_gpu};
  int count = 0;
  const Visit visit = [&](const Example& example) {
    if (count++ % shards == GetParam()) check(on_gpu, example);
  };
  for (const auto family :
       {large, matmuls, thin_matmuls, epilogues, convolutions, attentions, decodings}) {
    family(visit);
  }
}

INSTANTIATE_TEST_SUITE_P(Shard, GpuContractions, testing::Range(0, shards));

}  // namespace
}  // namespace tilery::test
