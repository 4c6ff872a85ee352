#include "cuda/candidates.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "cuda/contraction/candidates.hpp"
#include "cuda/contraction/launch.hpp"
#include "cuda/row_sums.hpp"
#include "cuda/scatter_add.hpp"
#include "plan/box.hpp"
#include "runtime/gpu.hpp"
#include "runtime/gpu_kernel.hpp"
#include "runtime/message.hpp"
#include "runtime/parallel_jobs.hpp"

namespace tilery::detail {
namespace emitter {
namespace {

class GpuExecutable final : public Executable {
 public:
  GpuExecutable(GpuCode code, int device)
      : kernel_(load_kernel(code.source, code.entry, device)),
        parameters_(std::move(code.parameters)),
        workspace_bytes_(code.workspace_bytes) {
    for (const auto& [x, y, z] : code.grids) {
      launches_.push_back({.grid = {x * code.cluster, y, z},
                           .threads = static_cast<std::uint32_t>(code.threads),
                           .cluster = static_cast<std::uint32_t>(code.cluster),
                           .overlap = device_properties(device).compute_capability >= 90});
    }
  }

  void run(const Bindings& bindings) const override {
    std::array<std::uint64_t, 128> few;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    std::vector<std::uint64_t> many(parameters_.words() > few.size() ? parameters_.words() : 0);
    std::uint64_t* const words = many.empty() ? few.data() : many.data();
    void* argument = words;
    int number = 0;
    for (const GpuLaunch& launch : launches_) {
      parameters_.fill(words, bindings, number++);
      kernel_.launch(launch, bindings.stream, &argument);
    }
  }

  [[nodiscard]] std::size_t workspace_bytes() const override { return workspace_bytes_; }

 private:
  const GpuKernel& kernel_;
  Parameters parameters_;
  std::size_t workspace_bytes_;
  std::vector<GpuLaunch> launches_;
};

class InTurn final : public Executable {
 public:
  explicit InTurn(std::vector<std::unique_ptr<Executable>> kernels) : kernels_(std::move(kernels)) {
    for (const auto& kernel : kernels_) bytes_ = std::max(bytes_, kernel->workspace_bytes());
  }

  void run(const Bindings& bindings) const override {
    for (const auto& kernel : kernels_) kernel->run(bindings);
  }
  [[nodiscard]] std::size_t workspace_bytes() const override { return bytes_; }

 private:
  std::vector<std::unique_ptr<Executable>> kernels_;
  std::size_t bytes_ = 0;
};

void check_alignment(const Program& program) {
  const auto check = [&](const auto& array) {
    if (array.alignment >= size_of(array.dtype)) return;
    throw_error(Error::Kind::value, program.name, ": on a GPU, ", name_of(array.dtype),
                " elements must lie at multiples of their size");
  };
  for (const Operand& input : program.inputs) check(input);
  for (const Output& output : program.outputs) check(output.operand);
  for (const Factor& factor : factors_of(program)) check(factor);
}

}  // namespace

std::unique_ptr<Executable> sequence(
    std::size_t count, const std::function<std::unique_ptr<Executable>(std::size_t)>& build) {
  std::vector<std::unique_ptr<Executable>> kernels(count);
  parallel_jobs(count, most_compilers, [&](std::size_t index) { kernels[index] = build(index); });
  if (kernels.size() == 1) return std::move(kernels[0]);
  return std::make_unique<InTurn>(std::move(kernels));
}

GpuCode emit_first(const Program& program, const Hardware& hardware, std::size_t reserved) {
  const Tiling best =
      tilings_for(program, matrix_of(program), passes_of(program), hardware).front();
  return emit(program, best, reserved);
}

std::vector<Candidate> list_candidates(const Program& program, const Hardware& hardware,
                                       const Loader& load) {
  const auto kept = std::make_shared<const Program>(program);
  const Matrix matrix = matrix_of(program);
  const Passes passes = passes_of(program);
  std::vector<Candidate> candidates;
  for (const Tiling& tiling : tilings_for(program, matrix, passes, hardware)) {
    const auto source = [=] { return emit(split_sums(*kept, tiling).partial, tiling).source; };
    const auto build = [=]() -> std::unique_ptr<Executable> {
      const auto [partial, total, bytes] = split_sums(*kept, tiling);
      std::vector<GpuCode> kernels;
      kernels.push_back(emit(partial, tiling));
      if (!total.outputs.empty()) kernels.push_back(emit_first(total, hardware, bytes));
      return sequence(kernels.size(), [&](std::size_t i) { return load(std::move(kernels[i])); });
    };
    candidates.push_back(
        {schedule_name(tiling, matrix, passes), tiling.configuration(), source, build});
  }
  return candidates;
}

}  // namespace emitter

std::vector<Candidate> cuda_candidates(const Program& program, int device) {
  emitter::check_alignment(program);
  const DeviceProperties& gpu = device_properties(device);
  const emitter::Machine machine{{gpu.multiprocessors, gpu.compute_capability},
                                 gpu.shared_bytes_per_block};
  const auto load = [device](emitter::GpuCode code) {
    return std::make_unique<emitter::GpuExecutable>(std::move(code), device);
  };
  if (!program.contraction) return emitter::list_candidates(program, machine, load);
  if (std::holds_alternative<ScatterAdd>(*program.contraction)) {
    return emitter::scatter_add_candidates(program, machine, load);
  }
  return emitter::list_contractions(program, machine, load,
                                    [device](emitter::PipelineKernel kernel) {
                                      return emitter::load_pipeline(std::move(kernel), device);
                                    });
}

}  // namespace tilery::detail
