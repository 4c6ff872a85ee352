// What the executor asks of the driver: which kernels it loads and launches, and when it replays.

#include <gtest/gtest.h>

#include <tilery/operators.hpp>
#include <tilery/plan.hpp>

#include "../scratch_cache.hpp"
#include "fake_driver.hpp"
#include "runtime/bad_index.hpp"
#include "support/errors.hpp"
#include "support/gpu.hpp"

namespace tilery::detail {
namespace {

using test::fake_driver;

class Executing : public test::ScratchCache {
  void SetUp() override { TILERY_NEEDS_NVRTC(); }
};

Tensor on_gpu(const Dims& shape, DType dtype = DType::float32) {
  return Tensor::empty(shape, dtype, Device::cuda());
}

int launches_in(const auto& work) {
  const int before = fake_driver().launches;
  work();
  return fake_driver().launches - before;
}

TEST_F(Executing, EqualKernelsAreLoadedOnceAndReplayedWhileNothingChanges) {
  const auto body = [](Expr x, Expr scale) {
    for (int i = 0; i < 9; ++i) x = cumsum(x * scale, 1);
    return x;
  };
  const Tensor x = on_gpu({8, 8});
  const Tensor y = on_gpu({8, 8});
  const int modules = fake_driver().modules;
  {
    const auto first = plan(fuse(body, "first"), {x, 2.0});
    ASSERT_EQ(first.kernels.size(), 9U);
    const int loaded = fake_driver().modules - modules;
    EXPECT_LE(loaded, 3);
    plan(fuse(body, "second"), {x, 2.0});
    EXPECT_EQ(fake_driver().modules - modules, loaded);

    const auto call = [&](double scale) {
      return launches_in([&] { first(x, scale, {.out = y}); });
    };
    EXPECT_EQ(call(2), 9);
    EXPECT_EQ(call(2), 9);  // These are recorded.
    EXPECT_EQ(call(2), 0);
    EXPECT_EQ(fake_driver().graph_launches, 2);
    EXPECT_EQ(call(3), 9);
    fake_driver().capturing = true;
    EXPECT_EQ(call(2), 9);
    fake_driver().capturing = false;
    EXPECT_EQ(fake_driver().graph_launches, 2);

    // Each of these comes just often enough to be recorded, and is then never seen again.
    int launches = 0;
    for (int scale = 10; scale < 210; ++scale) launches += call(scale) + call(scale);
    EXPECT_EQ(launches, 200 * 2 * 9);
    EXPECT_LT(fake_driver().graph_launches, 2 + 10);
  }
  EXPECT_EQ(fake_driver().live_graphs, 0);
}

TEST_F(Executing, AnAppendInPlaceLaunchesOnlyItsStore) {
  const Tensor cache = on_gpu({4, 1000, 64});
  const auto append = [&](const Tensor& out) {
    return launches_in([&] {
      index_copy(cache, on_gpu({1}, DType::int32), on_gpu({4, 1, 64}), {.axis = 1, .out = out});
    });
  };
  EXPECT_EQ(append({}), 2);
  EXPECT_EQ(append(cache), 1);
}

TEST_F(Executing, ABadIndexIsRaisedOnceByTheNextCallOrWait) {
  const Tensor x = on_gpu({4});
  const std::vector<std::function<void()>> next = {[&] { copy(x, on_gpu({4})); },
                                                   [&] { (void)x.to(Device::cpu()); },
                                                   [] { synchronize(Device::cuda()); }};
  for (const auto& step : next) {
    auto* record = static_cast<std::int64_t*>(bad_index_record(0));
    record[0] = IndexRule::of("take", "indices", 5, true).code();
    record[1] = -6;
    EXPECT_TRUE(test::throws(
        step, "take: indices must lie in [-5, 5), got -6 in an earlier call on cuda:0"));
    step();
  }
}

}  // namespace
}  // namespace tilery::detail
