// Grids, partitions, timing and printing.
#include "windows.hpp"

namespace {

using namespace support;

TILERY_BACKEND_SUITE(Launch);

struct Census {
  static constexpr int threads = 64;
  int weight;

  TILERY_KERNEL void operator()(auto block, auto y) const {
    const int64 counts = block.count(0) * 100 + block.count(1) * 10 + block.count(2);
    block.atomic_add(y, block.full(ty::shape<1>, weight * counts), block.id(0), block.id(1),
                     block.id(2));
  }
};

TYPED_TEST(Launch, EachBlockOfThreeDimensionsRunsOnce) {
  Array<int64, 3> y({4, 3, 2}, constant(0));
  TypeParam::run(ty::grid(4, 3, 2), Census{1}, y.view());
  TypeParam::template run<32, 2>(ty::grid(4, 3, 2), Census{1000}, y.view());
  TypeParam::run(ty::grid(4, 0, 2), Census{7}, y.view());
  EXPECT_TRUE(y.holds(constant(432432)));
}

TEST(Launch, TimingRunsTheWarmUpAndTheRepeats) {
  Array<int64, 3> y({1, 1, 1}, constant(0));
#if defined(__CUDACC__)
  cudaStream_t stream = nullptr;
  ASSERT_EQ(cudaStreamCreate(&stream), cudaSuccess);
  const auto target = ty::cuda(stream);
#else
  const auto target = ty::cpu;
#endif
  Mirror::synchronise(true);
  EXPECT_GT(
      ty::launch(target, ty::Timing{.warmup = 2, .repeats = 5}, ty::grid(1), Census{1}, y.view()),
      0);
  Mirror::synchronise(false);
  EXPECT_TRUE(y.holds(constant(7 * 111)));
  EXPECT_THROW(ty::launch(target, ty::Timing{.repeats = 0}, ty::grid(1), Census{1}, y.view()),
               ty::Error);
}

TEST(Launch, APartitionCountsRaggedTiles) {
  const auto tiles =
      ty::partition(ty::view(static_cast<float*>(nullptr), 3, 17, 0), ty::shape<8, 4>);
  EXPECT_EQ(tiles.count(0), 3);
  EXPECT_EQ(tiles.count(1), 3);
  EXPECT_EQ(tiles.count(2), 0);
  EXPECT_EQ(tiles.extent(1), 17);
}

struct Print {
  TILERY_KERNEL void operator()(auto block, auto x) const {
    if (block.id(0) == 0) return;
    block.print("scalars", -3, true, ty::half(0.1F), 1e-7, 123456789.0,
                ty::make_tuple(block.id(0), ty::Int<2>{}));
    block.print("x", block.load_at(x, ty::shape<2, 12>, -1, 0) / 4);
    block.print(block.load(x, ty::shape<4>, 1, 0), "end");
  }
};

TYPED_TEST(Launch, PrintsOnceABlock) {
  Array<float, 2> x({1, 10}, [](const At& at) { return at[1] == 9 ? -infinity : at[1]; });
  testing::internal::CaptureStdout();
  TypeParam::template run<64, 2>(ty::grid(2), Print{}, x.view());
  EXPECT_EQ(testing::internal::GetCapturedStdout(),
            "block (1,0,0): scalars -3 true 0.0999756 1e-07 1.23457e+08 (1,2)\n"
            "block (1,0,0): x [1,0] 0 0.25 0.5 0.75 1 1.25 1.5 1.75\n"
            "block (1,0,0): x [1,8] 2 -inf\n"
            "block (1,0,0): (nothing valid)\n"
            "block (1,0,0): end\n");
}

}  // namespace
