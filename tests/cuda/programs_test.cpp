// Each schedule that can serve each example, on the GPU, against the oracle. Nearly all the time
// goes to NVRTC, so the examples are dealt into shards that can run as separate processes.

#include <gtest/gtest.h>

#include "cuda/on_gpu.hpp"
#include "cuda/samples.hpp"
#include "support/gpu.hpp"

namespace tilery::test {
namespace {

using namespace examples;

constexpr int shards = 16;

const BackEnd on_gpu{
    [](const detail::Program& program) { return one_a_schedule(gpu_candidates(program)); },
    run_on_gpu};

// Adding 0.1 one term at a time would be wrong by 1e-2 here.
void long_sums(const Visit& visit) {
  for (const Extents& strides : {Extents{1000003, 1}, Extents{1, 2}}) {
    Example e("sum", {2}, {1000003});
    e.row_output(
        e.reduce(R::sum, e.input({DType::float32, strides}, [](int64, int64) { return 0.1; })));
    visit(e);
  }
}

void row_sums(const Visit& visit) {
  for (const Box& box : std::vector<Box>{{{2}, {2}},
                                         {{20000}, {17}},
                                         {{700}, {4096}},
                                         {{5}, {16383}},
                                         {{130}, {70}, {1, 130}},
                                         {{3, 5}, {9, 8}, {8, 240, 24, 1}}}) {
    visit(summed_rows(box, DType::bfloat16));
  }
}

class GpuPrograms : public testing::TestWithParam<int> {};

TEST_P(GpuPrograms, MatchTheOracle) {
  TILERY_NEEDS_GPU();
  int count = 0;
  const Visit visit = [&](const Example& example) {
    if (count++ % shards == GetParam()) check(on_gpu, example);
  };
  for (const auto family :
       {samples, normalisations, reductions, special_rows, scans, indexing, long_sums, row_sums,
        strided_pointwise, in_place, conversions, primitives}) {
    family(visit);
  }
  random_programs(visit, shards);
}

INSTANTIATE_TEST_SUITE_P(Shard, GpuPrograms, testing::Range(0, shards));

}  // namespace
}  // namespace tilery::test
