#include "cuda/gpu_code.hpp"

#include <algorithm>
#include <array>
#include <mutex>
#include <utility>

#include <tilery/tile/cuda/panels.hpp>

#include "runtime/gpu.hpp"
#include "runtime/gpu_kernel.hpp"
#include "runtime/message.hpp"

namespace tilery::detail::emitter {
namespace {

/// A kernel's tensor maps. They are encoded in its first run, and later ones change only addresses.
class TensorMaps {
 public:
  using Maps = std::array<TensorMap, most_maps>;

  TensorMaps(std::vector<MapRecipe> recipes, int device)
      : recipes_(std::move(recipes)),
        gpu_(open_gpu(device)),
        encoders_{reinterpret_cast<EncodeTiled>(driver_function("cuTensorMapEncodeTiled")),
                  reinterpret_cast<EncodeWindows>(driver_function("cuTensorMapEncodeIm2col"))},
        replace_address_(reinterpret_cast<Replace>(driver_function("cuTensorMapReplaceAddress"))) {}

  Maps bound(const Bindings& bindings) const {
    const ContextScope scope(gpu_);
    std::call_once(encoded_, [&] { encode(bindings); });
    Maps maps = first_;
    for (std::size_t i = 0; i < recipes_.size(); ++i) {
      void* address = bindings.address_of(recipes_[i].array);
      if (address == addresses_.at(i)) continue;
      check(replace_address_(maps.at(i).opaque, address), "describing an array to TMA");
    }
    return maps;
  }

 private:
  using Replace = cu::Result (*)(void* map, void* address);

  void encode(const Bindings& bindings) const {
    for (std::size_t i = 0; i < recipes_.size(); ++i) {
      const auto& [array, describe] = recipes_[i];
      addresses_.at(i) = bindings.address_of(array);
      first_.at(i) = describe(encoders_, addresses_.at(i));
      if (first_.at(i).usable) continue;
      throw_error(Error::Kind::runtime, "the driver refused to describe an array of the shape ",
                  array.shape, " and the strides ", array.strides, " to TMA");
    }
  }

  mutable Maps first_ = {};
  mutable std::array<void*, most_maps> addresses_ = {};
  mutable std::once_flag encoded_;
  std::vector<MapRecipe> recipes_;
  const Gpu& gpu_;
  Encoders encoders_;
  Replace replace_address_;
};

class GpuExecutable final : public Executable {
 public:
  GpuExecutable(const GpuCode& code, int device)
      : kernel_(load_kernel(code.source, code.entry, device)), parameters_(code.parameters) {
    const DeviceProperties& gpu = device_properties(device);
    for (const auto& [x, y, z] : code.grids) {
      launches_.push_back({.grid = {x * code.cluster, y, z},
                           .threads = static_cast<uint32>(code.threads),
                           .cluster = static_cast<uint32>(code.cluster),
                           .overlap = gpu.compute_capability >= 90});
    }
    if (code.stage_bytes > 0) fit_pipeline(code, gpu);
    if (!code.maps.empty()) maps_ = std::make_unique<TensorMaps>(code.maps, device);
  }

  void run(const Bindings& bindings) const override {
    if (!maps_) return launch(bindings, nullptr);
    TensorMaps::Maps maps = maps_->bound(bindings);
    launch(bindings, maps.data());
  }

 private:
  void fit_pipeline(const GpuCode& code, const DeviceProperties& gpu) {
    GpuLaunch& launch = launches_.front();
    const int free = gpu.shared_bytes_per_block - kernel_.static_shared_bytes();
    launch.shared_bytes = pipeline_bytes(
        {.inputs = 1, .stage_bytes = code.stage_bytes, .fixed_bytes = code.fixed_bytes}, max_stages,
        free, gpu.compute_capability);
    if (launch.shared_bytes == 0) {
      throw_error(Error::Kind::runtime, code.entry, ": its smallest tiles take ",
                  code.stage_bytes + code.fixed_bytes,
                  " bytes of shared memory, which this GPU does not have");
    }
    // A persistent block that had to wait for another's place would double the time.
    const auto resident = static_cast<uint32>(kernel_.resident_blocks(launch));
    launch.grid[0] = std::min(launch.grid[0], std::max(resident, launch.cluster));
  }

  void launch(const Bindings& bindings, void* maps) const {
    std::array<std::uint64_t, 128> few;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    std::vector<std::uint64_t> many(parameters_.words() > few.size() ? parameters_.words() : 0);
    std::uint64_t* const words = many.empty() ? few.data() : many.data();
    std::array<void*, 2> arguments = {words, maps};
    int number = 0;
    for (const GpuLaunch& each : launches_) {
      parameters_.fill(words, bindings, number++);
      kernel_.launch(each, bindings.stream, arguments.data());
    }
  }

  const GpuKernel& kernel_;
  Parameters parameters_;
  std::vector<GpuLaunch> launches_;
  std::unique_ptr<TensorMaps> maps_;
};

}  // namespace

std::shared_ptr<const Executable> GpuCode::load(int device) const {
  return std::make_shared<GpuExecutable>(*this, device);
}

void GpuCode::define(std::string name, std::string_view includes, std::string_view body,
                     int resident) {
  entry = std::move(name);
  source = join("#include <tilery/fusion/gpu.hpp>\n", includes, kernel_namespaces,
                parameters.declaration(), "\nextern \"C\" __global__ void __launch_bounds__(",
                threads, resident > 0 ? join(", ", resident) : "", ") ", entry,
                "(const Parameters p) {\n", body, "}\n");
}

std::string entry_name(std::string_view schedule, const Region& region) {
  constexpr std::size_t most_words = 6;
  constexpr std::array reductions = {"sum",    "prod",   "max",       "min",
                                     "argmax", "argmin", "nanargmax", "nanargmin"};
  std::vector<std::string_view> words;
  for (const Step& step : region.steps) {
    std::string_view word;
    if (step.kind == Step::Kind::pointwise) word = facts_of(step.pointwise).name;
    if (step.kind == Step::Kind::lookup) word = "lookup";
    if (step.kind == Step::Kind::reduce || step.kind == Step::Kind::scan) {
      word = reductions.at(static_cast<std::size_t>(step.reduction));
    }
    if (!word.empty() && words.size() < most_words && std::ranges::count(words, word) == 0)
      words.push_back(word);
  }
  if (words.empty() && !region.inputs.empty()) words.emplace_back("copy");
  std::string name = join("tilery_", schedule);
  for (const std::string_view word : words) name += join("_", word);
  std::ranges::replace(name, ' ', '_');
  return name;
}

Launch launch_of(GpuCode code, const Program& program, std::string schedule,
                 std::string configuration) {
  return {std::move(schedule),
          std::move(configuration),
          code.entry,
          code.grids,
          footprint_of(program),
          code.scratch_bytes,
          std::make_shared<const GpuCode>(std::move(code))};
}

}  // namespace tilery::detail::emitter
