// A result that C++ did not give as `out` may be dropped while another stream still has to read it.
#include <gtest/gtest.h>

#include <vector>

#include <tilery/tilery.hpp>

#include "runtime/driver.hpp"
#include "runtime/gpu.hpp"
#include "support/gpu.hpp"

namespace tilery::test {
namespace {

TEST(Results, OutliveTheirReadersOnOtherStreams) {
  TILERY_NEEDS_GPU();
  const detail::ContextScope scope(detail::open_gpu(0));
  const auto create =
      reinterpret_cast<int (*)(Stream*, unsigned)>(detail::driver_function("cuStreamCreate"));
  Stream late = nullptr;
  constexpr unsigned non_blocking = 1;
  ASSERT_EQ(create(&late, non_blocking), 0);

  const std::vector<float> ones(4096, 1);
  const Tensor x = Tensor::from_pointer(ones.data(), {4096}).to(Device::cuda());
  const Tensor read = mul(x, 0);
  const Tensor large = Tensor::empty({1 << 28}, DType::float32, Device::cuda());
  // The second round compiles nothing, so its host work ends long before the late stream's.
  for (const float factor : {2.0F, 3.0F}) {
    {
      const Tensor result = mul(x, factor);
      detail::synchronize(0, nullptr);
      for (int i = 0; i < 300; ++i) neg(large, {.out = large, .stream = late});
      copy(result, read, {.stream = late});
    }
    for (int i = 0; i < 3000; ++i) mul(x, -1.0F);
    EXPECT_EQ(*read.to(Device::cpu(), late).data<float>(), factor);
  }
}

}  // namespace
}  // namespace tilery::test
