// ty::Kernel from C++: what it compiles for a GPU, and what it computes on each device.
#include <tilery/kernel.hpp>

#include <numeric>

#include <tilery/tensor_view.hpp>

#include "kernel_sources.hpp"
#include "runtime/elf.hpp"
#include "runtime/kernel/source.hpp"
#include "scratch_cache.hpp"
#include "support/errors.hpp"
#include "support/gpu.hpp"

namespace tilery::detail {
namespace {

using test::kernel_sources;
using test::throws;
using RuntimeKernel = test::ScratchCache;

/// Never read, so it needs no GPU.
Tensor pretend(const Dims& shape, DType dtype) {
  return Tensor::from_pointer(reinterpret_cast<void*>(1024), shape, dtype, Device::cuda());
}

Specialization form_of(const std::vector<KernelArgument>& arguments) {
  return specialize("test", {.grid = {1}}, arguments);
}

void check_scale(Device device) {
  std::vector<float> values(3 * 50);
  std::iota(values.begin(), values.end(), 0.0F);
  const Tensor x = Tensor::from_pointer(values.data(), {3, 50}).to(device);
  const Tensor y = Tensor::empty({49, 3}, DType::float32, device).permute({1, 0});
  Kernel(kernel_sources, "Scale")({.grid = {3}}, x.slice(1, 1, 50), y, 0.5F, 7);
  const Tensor host = y.to(Device::cpu());
  for (int i = 0; i < 3; ++i) {
    for (int j = 0; j < 49; ++j) {
      ASSERT_EQ(host.data<float>()[i * host.stride(0) + j * host.stride(1)],
                (50 * i + j + 1) * 0.5 + 7);
    }
  }
}

TEST_F(RuntimeKernel, RunsOnTheCpu) { check_scale(Device::cpu()); }

TEST_F(RuntimeKernel, RunsOnAGpu) {
  TILERY_NEEDS_GPU();
  check_scale(Device::cuda());
}

TEST_F(RuntimeKernel, ViewsAreSpecialisedOnlyByWhatIsTrue) {
  const auto facts = [](const Tensor& x) {
    const ParameterType type = form_of({x}).parameters[0];
    return Dims{type.unit_axis, type.alignment, type.divisor};
  };
  const Tensor x = pretend({64, 48}, DType::bfloat16);
  EXPECT_EQ(facts(x), (Dims{1, 8, 16}));
  EXPECT_EQ(facts(x.slice(1, 0, 40)), (Dims{1, 8, 8}));
  EXPECT_EQ(facts(x.slice(1, 8, 45)), (Dims{1, 8, 1}));
  EXPECT_EQ(facts(x.slice(1, 1, 17)), (Dims{1, 1, 16}));
  EXPECT_EQ(facts(x.as_strided({2, 16}, {20, 1})), (Dims{1, 1, 16}));
  EXPECT_EQ(facts(x.as_strided({1, 16}, {7, 1})), (Dims{1, 8, 16}));
  EXPECT_EQ(facts(x.permute({1, 0})), (Dims{0, 8, 16}));
  EXPECT_EQ(facts(x.slice(1, 0, 48, 2)), (Dims{-1, 1, 1}));
}

TEST_F(RuntimeKernel, APipelinedKernelCompilesForAGpuAndTellsItsShape) {
  TILERY_NEEDS_NVRTC();
  const KernelArgument a = pipelined(partition(pretend({256, 512}, DType::bfloat16), {128, 64}));
  const Specialization form = form_of({a, a, pretend({256, 256}, DType::float32)});
  const Cubin cubin = compile_cubin(kernel_text(kernel_sources, "Matmul", form), "sm_90a");
  const auto shape = read_constant<GpuShape>(cubin.image, gpu_shape_symbol);
  EXPECT_GT(shape.threads, 256);
  EXPECT_EQ(shape.cluster, 1);
  EXPECT_EQ(shape.demands.stage_bytes, 2 * 128 * 64 * 2);
  EXPECT_NE(cubin.log.find("entry function '" + entry_symbol("Matmul") + "'"), std::string::npos);
  EXPECT_EQ(cubin.spilled_bytes, 0);
}

TEST_F(RuntimeKernel, RefusesBadCallsBeforeCompiling) {
  const Kernel kernel("not even C++", "Name");
  const Tensor x = Tensor::empty({4});
  EXPECT_TRUE(throws([&] { kernel({}, x); }, "Name: the grid must have 1 to 3 counts"));
  EXPECT_TRUE(throws([&] { kernel({.grid = {1, 65536}}, x); }, "(1, 65536)"));
  EXPECT_TRUE(throws([&] { kernel({.grid = {1}, .threads = 33}, x); }, "multiple of 32"));
  EXPECT_TRUE(throws([&] { kernel({.grid = {1}}, x, Tensor()); }, "argument 1 is an undefined"));
  EXPECT_TRUE(
      throws([&] { kernel({.grid = {1}}, x, pretend({1}, DType::int8)); }, "cpu and cuda:0"));
  EXPECT_TRUE(throws([&] { partition(x, {2, 2}); }, "(2, 2)"));
  EXPECT_TRUE(throws([&] { pipelined(x); }, "must be a partition", Error::Kind::type));
}

TEST(TensorView, HasTheTensorsExtentsAndStrides) {
  const Tensor x = Tensor::empty({4, 6}).slice(1, 1, 6, 2);
  const auto seen = view<const float, 2>(x);
  EXPECT_EQ(seen.data(), x.data());
  EXPECT_EQ(seen.extent(1), 3);
  EXPECT_EQ(seen.addressing_.locate({{2, 1}}).offset, 14);
  EXPECT_TRUE(throws([&] { view<float, 1>(x); }, "(4, 3)"));
  EXPECT_TRUE(throws([&] { view<half, 2>(x); }, "float16", Error::Kind::type));
}

}  // namespace
}  // namespace tilery::detail
