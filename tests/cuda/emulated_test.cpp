// Generated kernels, compiled for the host and run on the emulated GPU, against the oracle.

#include <dlfcn.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <stdexcept>

#include "cpu/candidates.hpp"
#include "cuda/candidates.hpp"
#include "cuda/gpu_code.hpp"
#include "cuda/samples.hpp"
#include "families/depthwise/depthwise.hpp"
#include "families/sort/sort.hpp"
#include "runtime/message.hpp"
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
using examples::P;

constexpr int emulated_shared_bytes = 194 * 1024;

class EmulatedKernel final : public detail::Executable {
 public:
  /// Unless it is `sm_90a`, the GPU has the features of sm_80 and clusters.
  EmulatedKernel(GpuCode code, bool sm_90a)
      : code_(std::move(code)),
        shared_bytes_(code_.stage_bytes == 0
                          ? 0
                          : detail::pipeline_bytes({.inputs = 1,
                                                    .stage_bytes = code_.stage_bytes,
                                                    .fixed_bytes = code_.fixed_bytes},
                                                   sm_90a ? 3 : 2, emulated_shared_bytes)) {
    static std::map<std::string, Entry> compiled;
    const std::string source =
        (sm_90a ? "#include \"support/emulator_hopper.hpp\"\n" : "") + code_.source;
    enter_ = compiled[source];
    if (enter_ != nullptr) return;
    static int count = 0;
    const std::string stem =
        testing::TempDir() + "tilery_" + std::to_string(getpid()) + "_" + std::to_string(count++);
    std::ofstream(stem + ".cpp")
        << "#define __global__\n#define __grid_constant__\n#define __launch_bounds__(...)\n"
        << source << "extern \"C\" void enter(const Parameters* p, const void* maps) { "
        << code_.entry << "(*p"
        << (code_.maps.empty()
                ? ""
                : detail::join(", *(const Array<TensorMap, ", code_.maps.size(), ">*)maps"))
        << "); }\n";
    // The library keeps its own inline functions, since they differ with the GPU's features.
    const std::string command =
        "'" HOST_COMPILER "' -std=c++20 -shared -fPIC -Wno-psabi -Wl,-Bsymbolic-functions " INCLUDES
        " '" +
        stem + ".cpp' -o '" + stem + ".so'";
    // NOLINTNEXTLINE(cert-env33-c,concurrency-mt-unsafe)
    if (std::system(command.c_str()) != 0) throw std::runtime_error(code_.source);
    void* library = dlopen((stem + ".so").c_str(), RTLD_NOW);
    if (library == nullptr) throw std::runtime_error("cannot load " + stem + ".so");
    enter_ = reinterpret_cast<Entry>(dlsym(library, "enter"));
    compiled[source] = enter_;
    for (const char* ending : {".cpp", ".so"}) std::filesystem::remove(stem + ending);
  }

  void run(const detail::Bindings& bindings) const override {
    std::vector<std::uint64_t> words(code_.parameters.words());
    std::vector<detail::TensorMap> maps;
    for (const auto& [array, describe] : code_.maps) {
      maps.push_back(
          describe({emulator::encode_tiled, emulator::encode_im2col}, bindings.address_of(array)));
      ASSERT_TRUE(maps.back().usable);
    }
    int launch = 0;
    for (const auto& [x, y, z] : code_.grids) {
      code_.parameters.fill(words.data(), bindings, launch++);
      emulator::run({{x, y, z}, code_.threads, code_.cluster, shared_bytes_},
                    [&] { enter_(words.data(), maps.data()); });
    }
  }

 private:
  using Entry = void (*)(const void* parameters, const void* maps);

  GpuCode code_;
  int shared_bytes_;
  Entry enter_ = nullptr;
};

void emulate(const Launches& launches, Memory& memory, const detail::Number* scalars,
             void* bad_index, bool sm_90a = false) {
  std::vector<void*> buffers;
  for (auto& buffer : memory) buffers.push_back(buffer.data());
  std::vector<std::byte> scratch(scratch_bytes_of(launches), std::byte{0xff});
  for (const detail::Launch& launch : launches) {
    EmulatedKernel(dynamic_cast<const GpuCode&>(*launch.code),
                   sm_90a && launch.schedule != "pointwise")
        .run({buffers.data(), scalars, scratch.data(), nullptr, bad_index});
  }
}

const BackEnd emulated{[](const detail::Program& program) {
                         return one_a_schedule(detail::emitter::list_candidates(
                             program, program.call ? hopper : detail::emitter::Machine{1, 90}));
                       },
                       [](const Launches& launches, Memory& memory, const detail::Number* scalars) {
                         emulate(launches, memory, scalars, nullptr);
                       }};

TEST(EmulatedPrograms, EveryScheduleMatchesTheOracle) {
  std::set<std::string> schedules;
  samples([&](const Example& example) { schedules.merge(check(emulated, example)); });
  EXPECT_EQ(schedules, every_schedule());
}

TEST(EmulatedPrograms, ContractionsMatchTheOracle) {
  using namespace examples;
  std::string wanted;
  const auto candidates = [&](const detail::Program& program) {
    auto all = detail::emitter::list_candidates(program, {3, 80, 163 * 1024});
    std::erase_if(all, [&](const detail::Candidate& each) { return each.schedule != wanted; });
    return one_a_schedule(all);
  };
  constexpr DType half = DType::float16;
  for (const auto& [schedule, example] : std::vector<std::pair<std::string, Example>>{
           {"matmul split", fused_linear({20, 9, 2100, half, true, true})},
           {"convolution", convolution({{2, 8, 7, 6}, 5, {3, 2}, {1, 2}, {1, 2}, {2, 1}, half})},
           {"attention", attention({2, 2, 1, 70, 90, 16, half, true, {90, 30}})},
           {"attention", attention_as_bools()},
           {"attention split", attention({1, 2, 1, 1, 400, 16, half, true, {100}})}}) {
    wanted = schedule;
    check({candidates, emulated.run}, example);
  }
}

TEST(EmulatedPrograms, ProductsByTmaAndWgmmaMatchTheOracle) {
  using namespace examples;
  constexpr DType bf16 = DType::bfloat16;
  struct Case {
    const char*
        in_source;  ///< Picks the candidate, and shows that it takes the path that is meant.
    Example example;
  };
  for (const auto& [in_source, example] : std::vector<Case>{
           {"ByTma<true, true>", matmul({.m = 250,
                                         .n = 248,
                                         .k = 200,
                                         .dtype = bf16,
                                         .left_transposed = true,
                                         .batch = {2}})},
           {"PingPongMatmul", matmul({520, 250, 200, bf16, false, true})},
           {"PingPongMatmul", fused_linear({390, 264, 72, bf16})},
           {"ByShortTma", matmul({5, 43, 136, bf16, false, true})},
           {"truncated_tf32",
            matmul({.m = 70, .n = 40, .k = 68, .right_transposed = true, .tf32 = true})},
           {"ByWindows",
            convolution(
                {{3, 64, 20, 18}, 8, {2, 2}, {3, 3}, {1, 1}, {1, 2}, bf16, true, true, true})},
           {"MMajor<0>",
            convolution({{2, 24, 8, 9}, 40, {1, 1}, {1, 1}, {0, 0}, {1, 1}, bf16, false})},
           {"SplitFloat", matmul({.m = 190, .n = 124, .k = 182})}}) {
    const auto candidates = [&, wanted = in_source](const detail::Program& program) {
      for (const auto& each :
           detail::emitter::list_candidates(program, {2, 90, emulated_shared_bytes})) {
        if (each.launches().back().code->listing().find(wanted) != std::string::npos)
          return std::vector{each};
      }
      throw std::runtime_error(detail::join("no candidate has ", wanted));
    };
    const auto run = [](const Launches& launches, Memory& memory, const detail::Number* scalars) {
      emulate(launches, memory, scalars, nullptr, true);
    };
    check({candidates, run}, example);
  }
}

TEST(EmulatedPrograms, OnlyRealLanesReportABadIndex) {
  for (const int64 last : {5, 0}) {
    // Lanes past the edge load 0, and so work out the index -1.
    Example e("take", {131});
    const int given = e.input({DType::int64}, [&](int64 i, int64) { return i == 130 ? last : 1; });
    const int index = e.checked(e.apply(P::sub, given, e.constant(1, DType::int64)), 9);
    e.output(e.lookup(index, {DType::float32, {0}}, 9, 1));
    std::array<int64, 2> record = {};
    const auto run = [&](const Launches& launches, Memory& memory, const detail::Number* scalars) {
      emulate(launches, memory, scalars, record.data());
    };
    check({emulated.candidates, run}, e);
    EXPECT_EQ(record, (last == 0 ? std::array{detail::IndexRule{1, 0, 9}.code(), int64{-1}}
                                 : std::array<int64, 2>{}));
  }
}

TEST(EmulatedPrograms, TheLastRowPrevailsInAScatter) {
  for (const int64 rows : {9, 300}) {
    Example e("scatter", {7, 3, 8});
    const auto entry = [](int64, int64 row) { return static_cast<double>(row * row % 11 - 2); };
    e.call({&detail::scatter_family(),
            {0, 0, 7},
            {e.factor({rows, 3, 8}, {DType::float16}), e.factor({rows}, {DType::int32}, entry)}},
           DType::float16);
    e.output(0, {DType::float16, {8, 56, 1}});
    Memory expected = e.memory;
    const detail::StridedArray& table = e.program.outputs[0].array;
    for (int64 i = 0; i < rows * 24; ++i) {
      const auto row = static_cast<int64>(entry(0, i / 24));
      if (row < 0 || row >= 7) continue;
      std::memcpy(&expected[table.buffer][2 * offset_of(table, row * 24 + i % 24)],
                  &e.memory[0][2 * i], 2);
    }
    emulated.run(emulated.candidates(e.program).front().launches(), e.memory, nullptr);
    EXPECT_EQ(e.memory, expected) << rows;
  }
}

/// The Python tests check the CPU's kernels against PyTorch.
void expect_bits_of_the_cpu(const Example& example, const std::string& schedule,
                            bool sm_90a = false) {
  Memory expected = example.memory;
  std::vector<void*> buffers;
  for (auto& buffer : expected) buffers.push_back(buffer.data());
  const auto on_cpu =
      detail::evaluator::list_candidates(example.program, detail::evaluator::instruction_set());
  const Launches launches = on_cpu.front().launches();
  std::vector<std::byte> scratch(scratch_bytes_of(launches));
  for (const detail::Launch& launch : launches)
    launch.code->load(0)->run({buffers.data(), nullptr, scratch.data()});
  const auto candidates =
      detail::emitter::list_candidates(example.program, {2, 90, emulated_shared_bytes});
  const auto found = std::ranges::find(candidates, schedule, &detail::Candidate::schedule);
  ASSERT_NE(found, candidates.end()) << schedule;
  Memory actual = example.memory;
  emulate(found->launches(), actual, nullptr, nullptr, sm_90a);
  EXPECT_NE(expected, example.memory) << schedule;
  EXPECT_TRUE(actual == expected) << schedule;
}

/// Many are equal, and their sums are exact.
double small_number(int64 row, int64 i) { return static_cast<double>((row * 7 + i * i) % 61 - 30); }

TEST(EmulatedPrograms, SortsGiveTheBitsOfTheCpu) {
  for (const auto& [schedule, length, count] :
       std::vector<std::tuple<std::string, int64, int64>>{{"sort and merge", 2500, 2500},
                                                          {"sort first few", 300, 6},
                                                          {"sort and select", 3000, 5}}) {
    Example e("sort", {2, count});
    const detail::StridedArray positions = e.factor({2, count}, {DType::int64});
    e.call({&detail::sort_family(),
            {count, 1},
            {e.factor({2, length}, {DType::float32}, small_number)},
            {},
            {positions}},
           DType::float32);
    e.output(0, {DType::float32});
    expect_bits_of_the_cpu(e, schedule);
  }
}

TEST(EmulatedPrograms, ADepthwiseConvolutionGivesTheBitsOfTheCpu) {
  constexpr DType half = DType::float16;
  Example e("depthwise", {2, 6, 7, 11});
  detail::Attributes attributes = detail::ConvolutionOptions{.padding = {3, 2}}.attributes();
  attributes.insert(attributes.begin(), {static_cast<int64>(half), 6, 2, 7, 5});
  e.call(
      {&detail::depthwise_family(),
       attributes,
       {e.factor({2, 4, 7, 11}, {half}, small_number), e.factor({2, 6, 7, 5}, {half}, small_number),
        e.factor({1, 6, 1, 1}, {half}, small_number)}},
      half);
  e.output(0, {half});
  expect_bits_of_the_cpu(e, "depthwise");
}

TEST(EmulatedPrograms, GroupsAsABatchGiveTheBitsOfTheCpu) {
  constexpr DType half = DType::float16;
  for (const std::vector<int>& order : {std::vector{0, 1, 2, 3}, std::vector{0, 3, 1, 2}}) {
    const Extents box = {3, 9, 10, 16};
    Example e("convolution", box);
    const auto last = [&](const Extents& shape) {
      return e.factor(shape, {half, examples::laid_out(shape, {0, 2, 3, 1})}, small_number);
    };
    e.call({&detail::convolution_family(),
            detail::ConvolutionOptions{.stride = {3, 3}, .groups = 2}.attributes(),
            {last({3, 32, 26, 29}), last({16, 16, 2, 2})}},
           half);
    e.output(0, {half, examples::laid_out(box, order)});
    EXPECT_EQ(emulated.candidates(e.program).front().launches().size(), 1U);
    expect_bits_of_the_cpu(e, "convolution", true);
  }
}

TEST(EmulatedPrograms, ScatterAddsMatchTheOracle) {
  const bool full = std::getenv("TILERY_TEST_FULL") != nullptr;  // NOLINT(concurrency-mt-unsafe)
  const auto family = full ? examples::scatter_adds : examples::few_scatter_adds;
  family([](const Example& example) { check(emulated, example); });
}

}  // namespace
}  // namespace tilery::test
