// How the runtime treats the driver, seen from a stand-in: contexts, threads, capture and faults.
#include <latch>
#include <numeric>
#include <thread>

#include <tilery/tile.hpp>
#include <tilery/tile/cuda/entry.hpp>
#include <tilery/tilery.hpp>

#include "../kernel_sources.hpp"
#include "../scratch_cache.hpp"
#include "fake_driver.hpp"
#include "runtime/gpu.hpp"
#include "runtime/gpu_kernel.hpp"
#include "runtime/memory.hpp"
#include "runtime/settings.hpp"
#include "support/errors.hpp"
#include "support/gpu.hpp"

namespace tilery::detail {
namespace {

using test::fake_driver;
using test::fake_thread;
using test::throws;

class Driver : public test::ScratchCache {
  void SetUp() override { TILERY_NEEDS_NVRTC(); }
};

const GpuKernel& load(const std::string& name, int device = 0) {
  return load_kernel("extern \"C\" __global__ void " + name + "() {}", name, device);
}

TEST(DriverDeathTest, StartsOnlyForAGpuAndRefusesAnOldOne) {
  // Runs in a new process, where nothing has touched the driver.
  testing::FLAGS_gtest_death_test_style = "threadsafe";
  const auto run = [] {
    (void)Tensor::empty({4}).to(Device::cpu());
    fake_driver().version = 11080;
    const auto use_gpu = [] { Tensor::empty({4}, DType::int8, Device::cuda()); };
    const bool refused = throws(use_gpu, "runs CUDA 11.8", Error::Kind::runtime);
    const int starts_before = fake_driver().starts;
    fake_driver().version = 12000;
    use_gpu();
    std::_Exit(refused && starts_before == 0 && fake_driver().starts == 1 ? 0 : 1);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "");
}

TEST(DriverDeathTest, AMissingNvrtcSaysWhatToDoAndIsLookedForAgain) {
  testing::FLAGS_gtest_death_test_style = "threadsafe";
  const auto run = [] {
    const std::string chosen = setting("TILERY_NVRTC");
    setenv("TILERY_CACHE_MB", "0", 1);
    setenv("TILERY_NVRTC", "/dev/null", 1);
    if (!throws([] { load("late"); }, "pip install", Error::Kind::runtime)) std::_Exit(1);
    setenv("TILERY_NVRTC", chosen.c_str(), 1);
    load("late");
    std::_Exit(0);
  };
  // Not TILERY_NEEDS_NVRTC, which would open it in the new process too.
  if (setting("TILERY_REQUIRE_NVRTC").empty()) GTEST_SKIP() << "NVRTC may be missing";
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "");
}

TEST_F(Driver, TensorsCrossDevicesAndAreFreed) {
  {
    const Tensor host = Tensor::empty({2, 3}, DType::int32);
    std::iota(host.data<int>(), host.data<int>() + 6, 0);
    const Tensor back =
        host.permute({1, 0}).to(Device::cuda(0)).slice(0, 0, 3, 2).to(Device::cuda(1)).to({});
    EXPECT_EQ(std::vector(back.data<int>(), back.data<int>() + 4), (std::vector{0, 3, 2, 5}));
  }
  EXPECT_EQ(fake_driver().live_allocations, 0);
  EXPECT_TRUE(fake_thread().contexts.empty());
}

TEST_F(Driver, FaultsAreNamedAndTheNextCallWorks) {
  EXPECT_TRUE(throws([] { allocate(1, Device::cuda(2)); }, "no cuda:2"));
  EXPECT_TRUE(throws([] { allocate(1UL << 40, Device::cuda()); }, "out of memory on cuda:0",
                     Error::Kind::memory));
  EXPECT_TRUE(throws([] { load("large").launch({.shared_bytes = 300'000}, nullptr, nullptr); },
                     "launching large", Error::Kind::runtime));
  EXPECT_TRUE(fake_thread().contexts.empty());
  EXPECT_NO_THROW(load("large").launch({.shared_bytes = 200'000}, nullptr, nullptr));
}

TEST_F(Driver, ALaunchRestoresAnotherDevicesContext) {
  const ContextScope other(open_gpu(1));
  const auto stream = reinterpret_cast<Stream>(0x50);
  load("shaped").launch({{8, 2, 3}, 256, 4, 1024, true}, stream, nullptr);
  EXPECT_EQ(fake_thread().contexts, std::vector{open_gpu(1).context});
  const cu::LaunchConfig& seen = fake_thread().launched;
  EXPECT_EQ(Dims(seen.grid), (Dims{8, 2, 3}));
  EXPECT_EQ(Dims(seen.block), (Dims{256, 1, 1}));
  EXPECT_EQ(seen.stream, stream);
  ASSERT_EQ(fake_thread().attributes.size(), 2U);
  EXPECT_EQ(fake_thread().attributes[0].id, cu::launch_cluster);
  EXPECT_EQ(fake_thread().attributes[0].value[0], 4U);
  EXPECT_EQ(device_properties(0).architecture, "sm_90a");
}

TEST_F(Driver, AGreenContextKeepsItsOwnNullStream) {
  const cu::Context green = test::fake_green_context(0);
  fake_thread().contexts = {green};
  const GpuKernel& kernel = load("green");
  kernel.launch({}, nullptr, nullptr);
  EXPECT_EQ(fake_thread().launched_in, green);
  load("green", 1).launch({}, nullptr, nullptr);
  EXPECT_EQ(fake_thread().launched_in, open_gpu(1).context);
  EXPECT_EQ(std::exchange(fake_thread().contexts, {}), std::vector{green});
  // The code that was loaded meanwhile outlives the green context.
  kernel.launch({}, nullptr, nullptr);
  EXPECT_EQ(fake_thread().launched_in, open_gpu(0).context);
}

TEST_F(Driver, EightThreadsCompileOnceAndLoadOnceADevice) {
  setenv("TILERY_CACHE_MB", "0", 1);
  const std::int64_t compiles = compile_count();
  const int modules = fake_driver().modules;
  std::latch start(8);
  std::vector<std::jthread> threads;
  for (int i = 0; i < 8; ++i) {
    threads.emplace_back([&, i] {
      start.arrive_and_wait();
      EXPECT_NO_THROW(load("contended", i % 2).launch({.shared_bytes = 99'000}, nullptr, nullptr));
      EXPECT_TRUE(fake_thread().contexts.empty());
    });
  }
  threads.clear();
  EXPECT_EQ(compile_count() - compiles, 1);
  EXPECT_EQ(fake_driver().modules - modules, 2);
}

TEST_F(Driver, EightThreadsMeetOnOneColdOperator) {
  std::latch start(8);
  std::vector<std::jthread> threads;
  for (int i = 0; i < 8; ++i) {
    threads.emplace_back([&, i] {
      const std::vector<float> values(300, static_cast<float>(i));
      const Tensor x = Tensor::from_pointer(values.data(), {3, 100});
      const Tensor on_gpu = x.to(Device::cuda());
      start.arrive_and_wait();
      EXPECT_EQ(*sum(x).data<float>(), 300 * i);
      EXPECT_EQ(*plan("exp2", {x}, {.tune = true})(x).data<float>(), 1 << i);
      neg(on_gpu, {.out = on_gpu});
      EXPECT_GT(fake_thread().launched.block[0], 0U);
    });
  }
}

TEST_F(Driver, AFirstCallLeavesACaptureValid) {
  fake_driver().capturing = true;
  load("captured").launch({}, nullptr, nullptr);
  allocate_scratch(64, Device::cuda(), nullptr);
  allocate(64, Device::cuda());
  EXPECT_FALSE(fake_driver().capture_invalidated);
  EXPECT_EQ(fake_thread().capture_mode, 0);
  synchronize(0, nullptr);
  EXPECT_TRUE(fake_driver().capture_invalidated.exchange(false));
  fake_driver().capturing = false;
}

TEST_F(Driver, KernelsThatAreBuiltInParallelLeaveACaptureValid) {
  const Spec logits = {{4096, 1000}, DType::float32, Device::cuda(1)};
  const Spec targets = {{4096}, DType::int64, Device::cuda(1)};
  const int modules = fake_driver().modules;
  fake_driver().capturing = true;
  const auto made = plan("cross_entropy", {logits, targets});
  fake_driver().capturing = false;
  EXPECT_FALSE(fake_driver().capture_invalidated);
  ASSERT_EQ(made.kernels.size(), 2U);
  EXPECT_EQ(fake_driver().modules - modules, 2);
  EXPECT_TRUE(made.kernels[0].name.starts_with("tilery_rows_held_")) << made.kernels[0].name;
  EXPECT_NE(made.kernels[0].source().find(" " + made.kernels[0].name + "("), std::string::npos);
}

TEST_F(Driver, APipelinedArgumentArrivesAsTheKernelDeclaresIt) {
  const Tensor a = Tensor::empty({256, 192}, DType::bfloat16, Device::cuda()).slice(1, 0, 128);
  const Tensor c = Tensor::empty({256, 256}, DType::float32, Device::cuda());
  using Rows = decltype(view(a.data<const bfloat16>(), 1, 1));
  fake_thread().on_launch = [&](void** parameters) {
    const auto& seen = *static_cast<Streamed<Rows, Shape<128, 64>, Traffic::load>*>(parameters[1]);
    EXPECT_TRUE(seen.map.usable);
    EXPECT_EQ(seen.tiles.view().data(), a.data());
    EXPECT_EQ(seen.tiles.count(1), 2);
    EXPECT_EQ(seen.tiles.view().addressing_.locate({{2, 1}}).offset, 385);
    EXPECT_EQ(static_cast<Rows*>(parameters[2])->data(), c.data());
  };
  const KernelArgument tiles = pipelined(partition(a, {128, 64}));
  Kernel(test::kernel_sources, "Matmul")({.grid = {2, 2}, .stages = 3}, tiles, tiles, c);
  fake_thread().on_launch = nullptr;
  EXPECT_EQ(Dims(fake_thread().launched.grid), (Dims{2, 2, 1}));
  EXPECT_EQ(fake_thread().launched.shared_bytes, 3U * 32768 + epilogue_bytes + barrier_bytes);
}

TEST_F(Driver, NothingIsTunedDuringACapture) {
  const KernelTrial trial = {Kernel("never compiled", "A"),
                             {.grid = {1}},
                             {Tensor::empty({1}, DType::int8, Device::cuda())}};
  fake_driver().capturing = true;
  EXPECT_EQ(fastest(std::vector{trial, trial}), 0U);
  fake_driver().capturing = false;
  EXPECT_FALSE(fake_driver().capture_invalidated);
}

TEST_F(Driver, ACompileErrorQuotesTheUsersLine) {
  const Kernel kernel(
      "struct Wrong {\n  TILERY_KERNEL void operator()(auto block, auto x) const {\n"
      "    block.load(x, ty::shape<2, 2>, 0, 0);\n  }\n};",
      "Wrong");
  EXPECT_TRUE(
      throws([&] { kernel({.grid = {1}}, Tensor::empty({4}, DType::int8, Device::cuda())); },
             "line 3:     block.load(x, ", Error::Kind::runtime));
}

}  // namespace
}  // namespace tilery::detail
