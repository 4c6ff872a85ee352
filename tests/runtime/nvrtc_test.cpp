// Compiling with NVRTC, which needs no GPU.
#include "runtime/nvrtc.hpp"

#include <array>

#include "processes.hpp"
#include "runtime/disk_cache.hpp"
#include "runtime/elf.hpp"
#include "runtime/files.hpp"
#include "runtime/gpu_kernel.hpp"
#include "scratch_cache.hpp"
#include "support/errors.hpp"
#include "support/gpu.hpp"

namespace tilery::detail {
namespace {

using test::throws;

class NvrtcTest : public test::ScratchCache {
  void SetUp() override { TILERY_NEEDS_NVRTC(); }
};

TEST_F(NvrtcTest, FindsEmbeddedHeadersAndExportsConstants) {
  const Cubin cubin = compile_cubin(R"(
    #include <tilery/core/array.hpp>
    #include <tilery/core/config.hpp>
    extern "C" __device__ const int first[2] = {3, sizeof(tilery::detail::Array<int, 5>)};
    extern "C" __device__ const long second = -7;
    extern "C" __device__ const int zero = 0;
    extern "C" __global__ void run(int* x) { *x = [](auto y) { return y + 1; }(*x); })",
                                    "sm_90a");
  EXPECT_EQ((read_constant<std::array<int, 2>>(cubin.image, "first")), (std::array{3, 20}));
  EXPECT_EQ(read_constant<long>(cubin.image, "second"), -7);
  EXPECT_EQ(read_constant<int>(cubin.image, "zero"), 0);
  EXPECT_GT(cubin.registers, 0) << cubin.log;
  EXPECT_EQ(cubin.spilled_bytes + cubin.stack_bytes, 0) << cubin.log;
  constexpr auto kind = Error::Kind::runtime;
  EXPECT_TRUE(throws([&] { read_constant<int>(cubin.image, "second"); }, "of 4 bytes", kind));
  EXPECT_TRUE(throws([&] { read_constant<int>(cubin.image.substr(0, 99), "zero"); }, "cut", kind));
}

TEST_F(NvrtcTest, ReportsSpills) {
  const Cubin cubin = compile_cubin(R"(
    extern "C" __global__ void __launch_bounds__(1024, 2) run(volatile float* x) {
      float held[64];
      _Pragma("unroll") for (int i = 0; i < 64; ++i) held[i] = x[i + threadIdx.x];
      _Pragma("unroll") for (int i = 0; i < 64; ++i) x[i] = held[63 - i];
    })",
                                    "sm_90a");
  EXPECT_EQ(cubin.registers, 32) << cubin.log;
  EXPECT_GT(cubin.spilled_bytes, 0) << cubin.log;
  EXPECT_GT(cubin.stack_bytes, 0) << cubin.log;
}

TEST_F(NvrtcTest, AFailureShowsTheLogAndIsNotCached) {
  EXPECT_TRUE(throws([] { cached_cubin("\n\nint x = missing;", "sm_80"); }, "kernel.cu(3): error",
                     Error::Kind::runtime));
  EXPECT_EQ(cache_usage().entries, 0);
  EXPECT_FALSE(cached_cubin("", "sm_80").empty());
}

/// Whether `value` comes back from a cubin that holds it.
bool compiles(int value, const char* architecture = "sm_80") {
  const std::string source =
      R"(extern "C" __device__ const int x = )" + std::to_string(value) + ";";
  return read_constant<int>(cached_cubin(source, architecture), "x") == value;
}

TEST_F(NvrtcTest, TwelveProcessesCompileIntoOneEmptyFolder) {
  test::in_processes(12, [](int process) { return compiles(process % 2); });
  const std::int64_t before = compile_count();
  EXPECT_TRUE(compiles(0) && compiles(1));
  EXPECT_EQ(compile_count(), before);
  EXPECT_EQ(cache_usage().entries, 2);
}

TEST_F(NvrtcTest, ADamagedCubinIsCompiledAgain) {
  ASSERT_TRUE(compiles(7));
  const std::filesystem::path path = *std::filesystem::directory_iterator(folder);
  const std::string sound = read_file(path).value();
  std::string changed = sound;
  changed[sound.size() - 100] ^= 1;
  for (const std::string& damaged : {sound.substr(0, sound.size() / 2), std::string(), changed}) {
    write_file(path, damaged);
    const std::int64_t before = compile_count();
    EXPECT_TRUE(compiles(7) && compiles(7));
    EXPECT_EQ(compile_count() - before, 1);
  }
}

TEST_F(NvrtcTest, TheCacheKeyCoversSourceAndTarget) {
  const std::int64_t before = compile_count();
  for (int round = 0; round < 2; ++round) {
    EXPECT_TRUE(compiles(1) && compiles(2) && compiles(2, "sm_90a"));
    EXPECT_EQ(compile_count() - before, 3);
  }
}

}  // namespace
}  // namespace tilery::detail
