// What tilery needs of a GPU and of NVRTC is checked at first use, and named in one sentence.
#include <filesystem>

#include <tilery/tilery.hpp>

#include "../scratch_cache.hpp"
#include "fake_driver.hpp"
#include "runtime/gpu_kernel.hpp"
#include "runtime/memory.hpp"
#include "runtime/nvrtc_library.hpp"
#include "support/errors.hpp"
#include "support/gpu.hpp"

namespace tilery::detail {
namespace {

using test::fake_driver;
using test::throws;

constexpr auto kind = Error::Kind::runtime;

class NeedsDeathTest : public test::ScratchCache {
 protected:
  /// Pools and NVRTC are looked for once, so these tests each run in a new process.
  void in_new_process(void (*body)()) {
    testing::FLAGS_gtest_death_test_style = "threadsafe";
    const auto run = [&] {
      body();
      std::filesystem::remove_all(root);
      std::_Exit(HasFailure() ? 1 : 0);
    };
    EXPECT_EXIT(run(), testing::ExitedWithCode(0), "");
  }
};

TEST_F(NeedsDeathTest, MemoryPools) {
  in_new_process([] {
    fake_driver().has_pools = false;
    EXPECT_TRUE(throws([] { allocate_scratch(8, Device::cuda(), nullptr); },
                       "needs a GPU with memory pools", kind));
  });
}

TEST_F(NeedsDeathTest, AnUnfitNvrtcIsPassedOver) {
  in_new_process([] {
    unsetenv("TILERY_NVRTC");
    fake_driver().version = 12080;
    add_nvrtc_folders({FAKE_NVRTC "/12.3", FAKE_NVRTC "/12.4"});
    EXPECT_EQ(nvrtc(80).info.version, 12040);
    // No NVRTC knows this one, so the error gives the reason for each.
    EXPECT_TRUE(throws([] { nvrtc(99); }, "12.3/libnvrtc.so.12 (12.3 is too old)", kind));
    EXPECT_TRUE(throws([] { nvrtc(99); }, "12.4/libnvrtc.so.12 (12.4 does not know sm_99)", kind));
  });
}

class Needs : public test::ScratchCache {
  void SetUp() override { TILERY_NEEDS_NVRTC(); }
};

TEST_F(Needs, ClustersOfTheSizeLaunched) {
  const GpuKernel& kernel = load_kernel(R"(extern "C" __global__ void wide() {})", "wide", 0);
  fake_driver().largest_cluster = 2;
  EXPECT_TRUE(throws([&] { kernel.launch({.grid = {4, 1, 1}, .cluster = 4}, nullptr, nullptr); },
                     "cannot run so large a cluster", kind));
  fake_driver().largest_cluster = 8;
}

TEST_F(Needs, ANewEnoughArchitecture) {
  EXPECT_TRUE(throws([] { cached_cubin("", "sm_70"); }, "sm_75 (Turing) or newer", kind));
  const auto source = [](const char* argument) {
    return std::string(R"(
      #include <tilery/tile.hpp>
      using namespace tilery;
      struct Twice {
        __device__ void operator()(auto block, auto x, auto y) const {
          block.store(y, 2 * approx::tanh(block.load(x, 0, 0)), 0, 0);
        }
      };
      __global__ void run(bfloat16* data) {
        const auto tiles = partition(view(data, 16, 16), shape<16, 16>);
        const auto x = detail::streamed()") +
           argument + R"();
        detail::KernelEntry<Twice, 0, 0, detail::Plain<decltype(x)>, detail::Plain<decltype(tiles)>>::run({}, x, tiles);
      })";
  };
  EXPECT_FALSE(cached_cubin(source("tiles"), "sm_75").empty());
  EXPECT_TRUE(throws([&] { cached_cubin(source("pipelined(tiles)"), "sm_75"); },
                     "needs sm_80 or newer, but this GPU is sm_75", kind));
}

}  // namespace
}  // namespace tilery::detail
