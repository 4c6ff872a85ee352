// The runtime on a real GPU.
#include "runtime/gpu.hpp"

#include <numeric>
#include <thread>

#include <tilery/tensor.hpp>

#include "runtime/gpu_kernel.hpp"
#include "runtime/memory.hpp"
#include "scratch_cache.hpp"
#include "support/errors.hpp"
#include "support/gpu.hpp"

namespace tilery::detail {
namespace {

using test::throws;

class RealGpu : public test::ScratchCache {
  void SetUp() override { TILERY_NEEDS_GPU(); }
};

std::vector<int> values(const Tensor& tensor) {
  const Tensor host = tensor.to(Device::cpu());
  return {host.data<int>(), host.data<int>() + host.size()};
}

Tensor on_gpu(const std::vector<int>& host) {
  return Tensor::from_pointer(host.data(), {std::ssize(host)}).to(Device::cuda());
}

/// Adds `amount` to each element, by way of the last bytes of its shared memory.
void add(int amount, const Tensor& x, Stream stream = nullptr) {
  const std::string source = R"(
    extern "C" __global__ void add(int* x, int last) {
      extern __shared__ volatile int shared[];
      shared[last] = x[blockIdx.x];
      x[blockIdx.x] = shared[last] + )" +
                             std::to_string(amount) + ";}";
  const auto bytes = static_cast<std::uint32_t>(device_properties(0).shared_bytes_per_block);
  void* data = x.data();
  int last = static_cast<int>(bytes / 4 - 1);
  void* arguments[] = {&data, &last};
  const GpuLaunch launch = {{static_cast<std::uint32_t>(x.size()), 1, 1}, 1, 1, bytes};
  load_kernel(source, "add", 0).launch(launch, stream, arguments);
}

template <class... Arguments>
void call_driver(const char* name, Arguments... arguments) {
  check(reinterpret_cast<cu::Result (*)(Arguments...)>(driver_function(name))(arguments...), name);
}

TEST(NoGpu, IsAClearError) {
  if (cuda_device_count() > 0) GTEST_SKIP() << "there is a GPU";
  EXPECT_TRUE(throws([] { Tensor::empty({1}, DType::int8, Device::cuda()); }, "a GPU was asked for",
                     Error::Kind::runtime));
}

TEST_F(RealGpu, RunsAKernelFromAnyThread) {
  const Tensor x = on_gpu({1, 2, 3, 4});
  EXPECT_GT(time_on_gpu(0, nullptr, [&] { add(10, x); }), 0);
  std::jthread([&] { add(10, x); }).join();
  EXPECT_EQ(values(x.reshape({2, 2}).permute({1, 0})), (std::vector{21, 23, 22, 24}));
}

TEST_F(RealGpu, SurvivesRunningOutOfMemory) {
  EXPECT_TRUE(throws([] { allocate(1UL << 42, Device::cuda()); }, "cuda:0", Error::Kind::memory));
  EXPECT_EQ(values(on_gpu({5})), std::vector{5});
}

TEST_F(RealGpu, LaunchesClusters) {
  if (device_properties(0).compute_capability < 90) GTEST_SKIP() << "no clusters";
  const GpuKernel& kernel = load_kernel(R"(extern "C" __global__ void ranks(int* x) {
    asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(x[blockIdx.x])); })",
                                        "ranks", 0);
  const Tensor x = on_gpu(std::vector(8, -1));
  void* data = x.data();
  void* arguments[] = {&data};
  kernel.launch({{8, 1, 1}, 32, 4}, nullptr, arguments);
  EXPECT_EQ(values(x), (std::vector{0, 1, 2, 3, 0, 1, 2, 3}));
  EXPECT_GT(kernel.resident_blocks({.threads = 1024, .cluster = 4}), 0);
  EXPECT_EQ(kernel.resident_blocks({.threads = 1024}), 2 * device_properties(0).multiprocessors);
}

TEST_F(RealGpu, CompilesAndTakesScratchInsideACapture) {
  const Tensor x = on_gpu({1});
  const ContextScope scope(open_gpu(0));
  Stream stream = nullptr;
  call_driver("cuStreamCreate", &stream, 1U);
  EXPECT_FALSE(is_capturing(0, stream));
  call_driver("cuStreamBeginCapture", stream, 0);
  EXPECT_TRUE(is_capturing(0, stream));
  {
    const auto scratch = allocate_scratch(4, x.device(), stream);
    copy_bytes(scratch.get(), x.device(), x.data(), x.device(), 4, stream);
    add(7, Tensor::from_pointer(scratch.get(), {1}, DType::int32, x.device()), stream);
    copy_bytes(x.data(), x.device(), scratch.get(), x.device(), 4, stream);
  }
  void* graph = nullptr;
  void* executable = nullptr;
  call_driver("cuStreamEndCapture", stream, &graph);
  call_driver("cuGraphInstantiateWithFlags", &executable, graph, 0ULL);
  for (int replay = 0; replay < 2; ++replay) call_driver("cuGraphLaunch", executable, stream);
  synchronize(0, stream);
  EXPECT_EQ(values(x), std::vector{15});
}

}  // namespace
}  // namespace tilery::detail
