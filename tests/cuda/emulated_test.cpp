// Generated kernels, compiled for the host and run on the emulated GPU, against the oracle.

#include <dlfcn.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <stdexcept>

#include "cuda/contraction/candidates.hpp"
#include "cuda/samples.hpp"
#include "cuda/scatter_add.hpp"
#include "support/contraction_examples.hpp"
#include "support/emulator.hpp"
#include "support/program_check.hpp"
#include "support/scatter_examples.hpp"

// The generated kernels see only declarations of these.
namespace tilery::detail::gpu {
template Array<uint32, 2> load_blocks<2, false>(const void*);
template Array<uint32, 2> load_blocks<2, true>(const void*);
template Array<uint32, 4> load_blocks<4, false>(const void*);
template Array<uint32, 4> load_blocks<4, true>(const void*);
template void warp_mma<half>(float*, Array<uint32, 4>, Array<uint32, 2>);
}  // namespace tilery::detail::gpu

namespace tilery::test {
namespace {

using detail::emitter::GpuCode;

class EmulatedKernel final : public detail::Executable {
 public:
  explicit EmulatedKernel(GpuCode code, int shared_bytes = 0)
      : code_(std::move(code)), shared_bytes_(shared_bytes) {
    static std::map<std::string, void (*)(const void*)> compiled;
    enter_ = compiled[code_.source];
    if (enter_ != nullptr) return;
    static int count = 0;
    const std::string stem =
        testing::TempDir() + "tilery_" + std::to_string(getpid()) + "_" + std::to_string(count++);
    std::ofstream(stem + ".cpp")
        << "#define __global__\n#define __grid_constant__\n#define __launch_bounds__(...)\n"
        << code_.source << "extern \"C\" void enter(const Parameters* p) { " << code_.entry
        << "(*p); }\n";
    const std::string command = "'" HOST_COMPILER "' -std=c++20 -shared -fPIC -I'" HEADERS "' '" +
                                stem + ".cpp' -o '" + stem + ".so'";
    // NOLINTNEXTLINE(cert-env33-c,concurrency-mt-unsafe)
    if (std::system(command.c_str()) != 0) throw std::runtime_error(code_.source);
    void* library = dlopen((stem + ".so").c_str(), RTLD_NOW);
    if (library == nullptr) throw std::runtime_error("cannot load " + stem + ".so");
    enter_ = reinterpret_cast<void (*)(const void*)>(dlsym(library, "enter"));
    compiled[code_.source] = enter_;
    for (const char* ending : {".cpp", ".so"}) std::filesystem::remove(stem + ending);
  }

  void run(const detail::Bindings& bindings) const override {
    std::vector<std::uint64_t> words(code_.parameters.words());
    int launch = 0;
    for (const auto& [x, y, z] : code_.grids) {
      code_.parameters.fill(words.data(), bindings, launch++);
      emulator::run({{x, y, z}, code_.threads, code_.cluster, shared_bytes_},
                    [&] { enter_(words.data()); });
    }
  }

  [[nodiscard]] std::size_t workspace_bytes() const override { return code_.workspace_bytes; }

 private:
  GpuCode code_;
  int shared_bytes_;
  void (*enter_)(const void*) = nullptr;
};

std::unique_ptr<detail::Executable> load(GpuCode code) {
  return std::make_unique<EmulatedKernel>(std::move(code));
}

const BackEnd emulated{
    [](const detail::Program& program) {
      if (program.contraction)
        return detail::emitter::scatter_add_candidates(program, hopper, load);
      return one_a_schedule(detail::emitter::list_candidates(
          program, {.multiprocessors = 1, .compute_capability = 90}, load));
    },
    [](const detail::Executable& executable, Memory& memory, const detail::Number* scalars) {
      std::vector<void*> buffers;
      for (auto& buffer : memory) buffers.push_back(buffer.data());
      std::vector<std::byte> workspace(executable.workspace_bytes(), std::byte{0xff});
      executable.run({buffers.data(), scalars, workspace.data()});
    }};

TEST(EmulatedPrograms, EveryScheduleMatchesTheOracle) {
  std::set<std::string> schedules;
  samples([&](const Example& example) { schedules.merge(check(emulated, example)); });
  EXPECT_EQ(schedules, every_schedule());
}

TEST(EmulatedPrograms, ContractionsMatchTheOracle) {
  using namespace examples;
  const auto load_pipeline = [](const detail::emitter::PipelineKernel& kernel) {
    const int bytes = detail::pipeline_bytes(kernel.stage_bytes, 2, 194 * 1024);
    return std::make_unique<EmulatedKernel>(kernel, bytes);
  };
  std::string wanted;
  const auto candidates = [&](const detail::Program& program) {
    auto all =
        detail::emitter::list_contractions(program, {{3, 80}, 163 * 1024}, load, load_pipeline);
    std::erase_if(all, [&](const detail::Candidate& each) { return each.schedule != wanted; });
    return one_a_schedule(all);
  };
  constexpr DType half = DType::float16;
  for (const auto& [schedule, example] : std::vector<std::pair<std::string, Example>>{
           {"matmul split", fused_linear({20, 9, 2100, half, true, true})},
           {"convolution", convolution({{2, 8, 7, 6}, 5, {3, 2}, {1, 2}, {1, 2}, {2, 1}, half})},
           {"attention", attention({2, 2, 1, 70, 90, 16, half, true, {90, 30}})},
           {"attention split", attention({1, 2, 1, 1, 400, 16, half, true, {100}})}}) {
    wanted = schedule;
    check({candidates, emulated.run}, example);
  }
}

TEST(EmulatedPrograms, ScatterAddsMatchTheOracle) {
  const bool full = std::getenv("TILERY_TEST_FULL") != nullptr;  // NOLINT(concurrency-mt-unsafe)
  const auto family = full ? examples::scatter_adds : examples::few_scatter_adds;
  family([](Example example) {
    example.program.name = "shared";
    check(emulated, example);
  });
}

}  // namespace
}  // namespace tilery::test
