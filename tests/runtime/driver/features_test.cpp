// TILERY_GPU_FEATURES, seen on the stand-in's sm_90.
#include "../scratch_cache.hpp"
#include "runtime/elf.hpp"
#include "runtime/gpu.hpp"
#include "runtime/gpu_kernel.hpp"
#include "support/errors.hpp"
#include "support/gpu.hpp"

namespace tilery::detail {
namespace {

class FeaturesDeathTest : public test::ScratchCache {};

TEST_F(FeaturesDeathTest, TheSettingReachesThePlannerAndTheKernels) {
  TILERY_NEEDS_NVRTC();
  // A device's properties are read once, so this runs in a new process.
  testing::FLAGS_gtest_death_test_style = "threadsafe";
  const auto compiled_for = [](int device) {
    const GpuKernel& kernel = load_kernel(R"(
        #include <tilery/tile/cuda/features.hpp>
        extern "C" __device__ const int features = TILERY_DETAIL_SM + TILERY_DETAIL_SM90A;
        extern "C" __global__ void empty() {})",
                                          "empty", device);
    return read_constant<int>(kernel.image(), "features");
  };
  const auto run = [&] {
    unsetenv("TILERY_GPU_FEATURES");
    EXPECT_EQ(compiled_for(0), 91);
    setenv("TILERY_GPU_FEATURES", "sm_70", 1);
    EXPECT_TRUE(test::throws([] { device_properties(1); }, "is 'sm_70', but must be sm_80"));
    setenv("TILERY_GPU_FEATURES", "sm_80", 1);
    EXPECT_EQ(device_properties(1).compute_capability, 80);
    EXPECT_EQ(device_properties(1).architecture, "sm_90a");
    EXPECT_EQ(compiled_for(1), 80);
    std::filesystem::remove_all(root);
    std::_Exit(HasFailure() ? 1 : 0);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace tilery::detail
