// Pipelined products compile for the GPUs that have no wgmma: with all values in registers, with no
// scratch memory, and with room for two stages. It needs no GPU.

#include <gtest/gtest.h>

#include <array>

#include "runtime/elf.hpp"
#include "runtime/message.hpp"
#include "support/gpu.hpp"

namespace tilery::test {
namespace {

constexpr std::string_view kernel = R"(
using Matrix = decltype(view(static_cast<const T*>(nullptr), 1, 1));
using A = detail::Streamed<Matrix, Shape<m, k>, detail::Traffic::load>;
using B = detail::Streamed<Matrix, Shape<n, k>, detail::Traffic::load>;
using C = decltype(view(static_cast<detail::Accumulated<T>*>(nullptr), 1, 1));

struct Product {
  TILERY_KERNEL void operator()(auto block, auto a, auto b, auto c) const {
    auto total = block.template accumulator<C::value_type>(shape<m, n>);
    for (int i = 0; i < a.count(1); ++i) {
      total = mma(block.load(a, block.id(0), i), transpose(block.load(b, block.id(1), i)), total OPTION);
    }
    block.store(c, total, block.id(0), block.id(1));
  }
};

using Entry = detail::KernelEntry<Product, team, 0, A, B, C>;
extern "C" __device__ const int stage_bytes = Entry::stage_bytes;
extern "C" __global__ void __launch_bounds__(Entry::threads, Entry::min_blocks)
    product(const __grid_constant__ A a, const __grid_constant__ B b, const __grid_constant__ C c) {
  Entry::run(Product{}, a, b, c);
}
)";

struct Form {
  const char* type;
  const char* sizes;
  const char* option = "";
};
constexpr std::array forms = {
    Form{"bfloat16", "m = 256, n = 128, k = 32, team = 256"},
    Form{"float8_e4m3fn", "m = 128, n = 128, k = 64, team = 128"},
    Form{"double", "m = 128, n = 64, k = 16, team = 128"},
    Form{"float", "m = 128, n = 128, k = 32, team = 128", ", tf32"},
    Form{"float", "m = 256, n = 64, k = 32, team = 128"},
};

struct Gpu {
  const char* architecture;
  int shared_kilobytes;
  int first_nvrtc;
  std::vector<int> usual_forms;  ///< Those that it compiles in a way of its own.
};

class WarpProducts : public testing::TestWithParam<Gpu> {};

TEST_P(WarpProducts, CompileWithoutSpillsOrScratch) {
  TILERY_NEEDS_NVRTC();
  const Gpu& gpu = GetParam();
  if (detail::nvrtc_info().version < gpu.first_nvrtc) GTEST_SKIP() << "NVRTC is too old";
  const bool full = std::getenv("TILERY_TEST_FULL") != nullptr;
  for (const int which : full ? std::vector{0, 1, 2, 3, 4} : gpu.usual_forms) {
    const Form& form = forms.at(which);
    SCOPED_TRACE(detail::join(form.type, form.option));
    const detail::Cubin cubin = detail::compile_cubin(
        detail::join("#include <tilery/tile.hpp>\n#include <tilery/tile/cuda/entry.hpp>\n",
                     "#define OPTION ", form.option, "\nusing namespace tilery;\nusing T = ",
                     form.type, ";\nconstexpr int ", form.sizes, ";", kernel),
        gpu.architecture);
    EXPECT_EQ(cubin.spilled_bytes, 0);
    EXPECT_EQ(cubin.stack_bytes, 0);
    EXPECT_EQ(cubin.log.find("bytes smem"), std::string::npos) << cubin.log;
    EXPECT_LT(2 * detail::read_constant<int>(cubin.image, "stage_bytes"),
              (gpu.shared_kilobytes - 2) * 1024);
  }
}

INSTANTIATE_TEST_SUITE_P(, WarpProducts,
                         testing::Values(Gpu{"sm_80", 163, 12000, {0, 1, 2, 4}},
                                         Gpu{"sm_89", 99, 12000, {1, 3}},
                                         Gpu{"sm_100", 227, 12080, {0, 2}},
                                         Gpu{"sm_120", 99, 12080, {0}}),
                         [](const auto& test) { return test.param.architecture; });

}  // namespace
}  // namespace tilery::test
