// The choice of tilings, over sizes too large to run.

#include <gtest/gtest.h>

#include <map>

#include <tilery/core/error.hpp>

#include "cuda/emit.hpp"
#include "cuda/samples.hpp"

namespace tilery::test {
namespace {

using namespace detail::emitter;

/// A softmax of contiguous memory, along its rows or its columns.
detail::Program softmax_of(int64 rows, int64 length, bool columns, DType dtype = DType::bfloat16) {
  Example e("softmax", {2}, {2});
  e.output(examples::softmax(e, e.input({dtype})), {dtype});
  detail::Program program = e.program;
  resize(program, {rows, length}, {columns ? 1 : length, columns ? rows : 1});
  return program;
}

TEST(GpuTilings, FewKernelsServeAllLengths) {
  for (const DType dtype : {DType::bfloat16, DType::float32}) {
    std::map<std::pair<std::string, int64>, std::set<std::string>> sources;
    for (int64 length = 2; length <= 65536; length += 1 + length / 200) {
      const auto best = list_candidates(softmax_of(512, length, false, dtype), hopper).front();
      sources[{best.schedule, std::gcd(length, 16 / size_of(dtype))}].insert(listing_of(best));
    }
    for (const auto& [key, kernels] : sources) {
      EXPECT_LE(kernels.size(), 40) << key.first << ", multiples of " << key.second;
    }
  }
}

TEST(GpuTilings, EverySizeHasALegalLaunchThatCoversIt) {
  const Extents lengths{2,         3, 17, 100, 768, 4096, 50257, 131072, 2000003, int64{1} << 27,
                        5000000001};
  for (const Machine& machine : {Machine{132, 90, 0, 14 << 20}, Machine{108, 80, 0, 14 << 20}}) {
    for (const bool columns : {false, true}) {
      for (const int64 rows : lengths) {
        for (const int64 length : lengths) {
          if (rows > (int64{1} << 36) / length) continue;
          SCOPED_TRACE(testing::Message()
                       << rows << " of " << length << (columns ? " columns" : ""));
          const detail::Program program = softmax_of(rows, length, columns);
          const Matrix matrix = matrix_of(program);
          const auto tilings = tilings_for(program, matrix, passes_of(program), machine);
          ASSERT_FALSE(tilings.empty());
          EXPECT_LE(emit(program, tilings[0]).scratch_bytes,
                    std::max<int64>(16 << 20, rows * length * 4 / 100));
          for (const Tiling& tiling : tilings) {
            const Matrix seen = matrix_of(program, tiling.generic);
            EXPECT_LE(tiling.cluster, machine.max_cluster());
            EXPECT_TRUE(tiling.kind != Tiling::Kind::held ||
                        tiling.tiles(seen, seen.reduction_axis) == 1);
            const auto [x, y, z] = emit(program, tiling).grids.back();
            EXPECT_TRUE(int64{x} * tiling.cluster < int64{1} << 31 && y < 65536 && z < 65536);
            EXPECT_GE(
                seen.reduction_axis == 0 ? int64{x} * tiling.cols : int64{y} * z * tiling.rows,
                rows);
          }
        }
      }
    }
  }
}

TEST(GpuTilings, OnlyLongRowsAreShifted) {
  const auto best = [](int64 length) {
    const detail::Program program = softmax_of(9000, length, false);
    return tilings_for(program, matrix_of(program), passes_of(program), hopper).front();
  };
  EXPECT_TRUE(best(9001).shifted);
  EXPECT_EQ(best(9001).vector, 8);
  EXPECT_FALSE(best(9000).shifted);
  EXPECT_GT(best(301).rows, 1);
}

TEST(GpuTilings, ASplitSoftmaxReadsItsRowsTwice) {
  const detail::Program program = softmax_of(4, 30000000, false);
  const Tiling best = tilings_for(program, matrix_of(program), passes_of(program), hopper).front();
  EXPECT_EQ(best.kind, Tiling::Kind::split);
  EXPECT_EQ(emit(program, best).grids.size(), 2);
}

TEST(GpuTilings, LookupsMoveVectorsOnlyFromAlignedEntries) {
  for (const auto& [stride, vector] : {std::pair{72, 8}, std::pair{76, 1}}) {
    Example e("take", {400, 72});
    e.output(e.lookup(e.input({DType::int64, {1, 0}}), {DType::float16, {0, 1}}, 9, stride),
             {DType::float16});
    EXPECT_EQ(
        tilings_for(e.program, matrix_of(e.program), passes_of(e.program), hopper).front().vector,
        vector);
  }
}

TEST(GpuTilings, AWeightThatRepeatsAlongTheColumnsKeepsTheirVectors) {
  for (const auto& [columns, vector] : {std::pair{72, 8}, std::pair{76, 4}, std::pair{75, 1}}) {
    Example e("mix", {60, columns}, {8});
    const int x = e.input({DType::bfloat16, {int64{8} * columns, 1, columns}});
    const int weighted = e.apply(examples::P::mul, x, e.input({DType::float32, {8, 0, 1}}));
    e.output(e.reduce(examples::R::sum, weighted), {DType::bfloat16, e.by_row()});
    EXPECT_EQ(
        tilings_for(e.program, matrix_of(e.program), passes_of(e.program), hopper).front().vector,
        vector);
  }
}

TEST(GpuTilings, SmallShapesShareOneKernel) {
  std::set<std::string> sources;
  for (const int64 length : {2, 7, 16, 50}) {
    for (const bool columns : {false, true}) {
      sources.insert(
          listing_of(list_candidates(softmax_of(length + 3, length, columns), hopper).front()));
    }
  }
  EXPECT_EQ(sources.size(), 1);
}

}  // namespace
}  // namespace tilery::test
