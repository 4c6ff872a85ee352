#include "cuda/candidates.hpp"

#include <array>
#include <utility>

#include "cuda/row_sums.hpp"
#include "runtime/gpu.hpp"
#include "runtime/gpu_kernel.hpp"

namespace tilery::detail {
namespace emitter {
namespace {

class GpuExecutable final : public Executable {
 public:
  GpuExecutable(Emitted emitted, int device)
      : kernel_(load_kernel(emitted.source, emitted.entry, device)),
        parameters_(std::move(emitted.parameters)),
        workspace_bytes_(emitted.workspace_bytes) {
    for (const auto& [x, y, z] : emitted.grids) {
      launches_.push_back({.grid = {x * emitted.cluster, y, z},
                           .threads = static_cast<std::uint32_t>(emitted.threads),
                           .cluster = static_cast<std::uint32_t>(emitted.cluster),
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

/// Two kernels that share one workspace.
class InTurn final : public Executable {
 public:
  InTurn(std::unique_ptr<Executable> first, std::unique_ptr<Executable> second)
      : first_(std::move(first)), second_(std::move(second)) {}

  void run(const Bindings& bindings) const override {
    first_->run(bindings);
    second_->run(bindings);
  }
  [[nodiscard]] std::size_t workspace_bytes() const override { return second_->workspace_bytes(); }

 private:
  std::unique_ptr<Executable> first_;
  std::unique_ptr<Executable> second_;
};

}  // namespace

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
      auto first = load(emit(partial, tiling));
      if (total.outputs.empty()) return first;
      const Tiling best = tilings_for(total, matrix_of(total), passes_of(total), hardware).front();
      return std::make_unique<InTurn>(std::move(first), load(emit(total, best, bytes)));
    };
    candidates.push_back(
        {schedule_name(tiling, matrix, passes), tiling.configuration(), source, build});
  }
  return candidates;
}

}  // namespace emitter

std::vector<Candidate> cuda_candidates(const Program& program, int device) {
  const DeviceProperties& gpu = device_properties(device);
  return emitter::list_candidates(
      program, {gpu.multiprocessors, gpu.compute_capability}, [device](emitter::Emitted emitted) {
        return std::make_unique<emitter::GpuExecutable>(std::move(emitted), device);
      });
}

}  // namespace tilery::detail
