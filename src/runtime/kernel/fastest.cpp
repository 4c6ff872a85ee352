// ty::fastest: times several kernels on copies of their arguments, and remembers the winner.
#include <algorithm>
#include <bit>
#include <limits>

#include <tilery/kernel.hpp>

#include "runtime/cache_entry.hpp"
#include "runtime/kernel/parameter.hpp"
#include "runtime/memory.hpp"
#include "runtime/message.hpp"
#include "runtime/tuner.hpp"
#include "runtime/tuning_file.hpp"

namespace tilery {
namespace {

using namespace detail;

/// Copies of a trial's tensors, which overlap and are aligned as the originals are.
class Copies {
 public:
  Copies(const KernelTrial& trial, Device device)
      : arguments_(trial.arguments), device_(device), stream_(trial.options.stream) {
    std::vector<Tensor*> tensors;
    for (KernelArgument& argument : arguments_) {
      if (argument.tensor_.size() > 0) tensors.push_back(&argument.tensor_);
    }
    std::ranges::sort(tensors, {}, [](const Tensor* x) { return memory_span(*x).begin; });
    for (const Tensor* tensor : tensors) cover(memory_span(*tensor));
    for (Region& region : regions_) {
      region.memory = allocate_scratch(region.bytes() + alignment, device_, stream_);
    }
    auto region = regions_.begin();
    for (Tensor* x : tensors) {
      auto* data = static_cast<std::byte*>(x->data());
      while (data >= region->end) ++region;
      *x = Tensor::from_pointer(region->copy() + (data - region->begin), x->shape(), x->strides(),
                                x->dtype(), device_);
    }
  }

  /// With the originals' values, since a kernel's time and even its safety may depend on them.
  const std::vector<KernelArgument>& fresh() {
    for (const Region& region : regions_) {
      copy_bytes(region.copy(), device_, region.begin, device_, region.bytes(), stream_);
    }
    return arguments_;
  }

 private:
  static constexpr std::size_t alignment = 128;

  struct Region {
    std::byte* begin;
    std::byte* end;
    std::shared_ptr<void> memory;

    [[nodiscard]] std::size_t bytes() const { return static_cast<std::size_t>(end - begin); }
    [[nodiscard]] std::byte* copy() const {
      const auto gap =
          reinterpret_cast<std::uintptr_t>(begin) - reinterpret_cast<std::uintptr_t>(memory.get());
      return static_cast<std::byte*>(memory.get()) + gap % alignment;
    }
  };

  void cover(MemorySpan span) {
    if (regions_.empty() || span.begin >= regions_.back().end)
      regions_.push_back({span.begin, span.begin, {}});
    regions_.back().end = std::max(regions_.back().end, span.begin + span.bytes);
  }

  std::vector<KernelArgument> arguments_;
  Device device_;
  Stream stream_;
  std::vector<Region> regions_;
};

double milliseconds(const KernelTrial& trial, Device device) {
  Copies copies(trial, device);
  trial.kernel.launch(trial.options, copies.fresh());
  double best = std::numeric_limits<double>::infinity();
  for (int round = 0; round < 7; ++round) {
    const auto run = [&, &arguments = copies.fresh()] {
      trial.kernel.launch(trial.options, arguments);
    };
    best = std::min(best, milliseconds_of(device, trial.options.stream, run));
  }
  return best;
}

/// Sizes count by their next power of two. Stored results are lost if this text changes.
std::string describe(const KernelTrial& trial, const Specialization& form) {
  std::string text = join("\n", checksum(trial.kernel.source()), " ", trial.kernel.entry());
  const auto add = [&](auto... values) { ((text += ' ', append(text, values)), ...); };
  add(form.threads, form.cluster, trial.options.stages);
  const auto add_sizes = [&](const Dims& sizes) {
    for (const std::int64_t size : sizes) add(std::bit_ceil(static_cast<std::uint64_t>(size)));
  };
  add_sizes(trial.options.grid);
  for (std::size_t i = 0; i < form.parameters.size(); ++i) {
    const ParameterType& type = form.parameters[i];
    add(type.dtype, type.unit_axis, type.alignment,
        type.pipelined + type.multicast + 2 * type.output + 4 * type.gather + 8 * type.stages,
        trial.arguments[i].tile_);
    add_sizes(trial.arguments[i].tensor_.shape());
  }
  return text;
}

}  // namespace

std::size_t fastest(std::span<const KernelTrial> trials) {
  if (trials.empty()) throw_error(Error::Kind::value, "fastest: there are no trials");
  std::string work;
  std::vector<Contender> contenders;
  for (const KernelTrial& trial : trials) {
    const Specialization form = specialize(trial.kernel.entry(), trial.options, trial.arguments);
    contenders.push_back({join(contenders.size(), ": ", trial.kernel.entry()), form.device,
                          trial.options.stream,
                          [&trial, device = form.device] { return milliseconds(trial, device); }});
    work += describe(trial, form) + (form.device.is_cuda() ? " gpu" : " cpu");
  }
  const TuningKey key = {tuned_device_name(contenders[0].device), trials[0].kernel.entry(),
                         checksum(work)};
  return tune(key, contenders).value_or(0);
}

}  // namespace tilery
