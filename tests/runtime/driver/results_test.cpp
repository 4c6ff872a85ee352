// When the memory of dropped results goes back to the driver, seen from a stand-in.
#include <gtest/gtest.h>

#include "fake_driver.hpp"
#include "runtime/gpu.hpp"
#include "runtime/memory.hpp"

namespace tilery::detail {
namespace {

using test::fake_driver;

constexpr std::size_t enough_to_release = std::size_t{64} << 20;

TEST(Results, GoBackInBatchesOfBoundedSize) {
  const auto drop = [](std::size_t bytes) { allocate_result(bytes, Device::cuda(), nullptr); };
  const int before = fake_driver().live_allocations;
  int most = 0;
  for (int i = 0; i < 5000; ++i) {
    drop(8);
    most = std::max(most, fake_driver().live_allocations - before);
  }
  EXPECT_EQ(most, 1023);
  drop(enough_to_release);
  EXPECT_EQ(fake_driver().live_allocations, before);
  EXPECT_TRUE(test::fake_thread().contexts.empty());
}

TEST(Results, LeaveAnotherStreamsCaptureValid) {
  fake_driver().capturing_elsewhere = true;
  {
    const auto result = allocate_result(enough_to_release, Device::cuda(), nullptr);
    allocate_scratch(8, Device::cuda(), nullptr);
    char byte = 0;
    copy_bytes(result.get(), Device::cuda(), &byte, Device::cpu(), 1, nullptr);
    synchronize(0, nullptr);
  }
  fake_driver().capturing_elsewhere = false;
  EXPECT_FALSE(fake_driver().capture_invalidated);
}

TEST(Results, LeaveACaptureValid) {
  auto earlier = allocate_result(enough_to_release, Device::cuda(), nullptr);
  const int before = fake_driver().live_allocations;
  fake_driver().capturing = true;
  allocate_result(8, Device::cuda(), nullptr);
  earlier.reset();
  fake_driver().capturing = false;
  EXPECT_FALSE(fake_driver().capture_invalidated);
  EXPECT_EQ(fake_driver().live_allocations, before - 1);
}

}  // namespace
}  // namespace tilery::detail
