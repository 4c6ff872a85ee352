#include "cuda/contraction/launch.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "runtime/gpu.hpp"
#include "runtime/gpu_kernel.hpp"
#include "runtime/message.hpp"

namespace tilery::detail::emitter {
namespace {

class PipelineExecutable final : public Executable {
 public:
  PipelineExecutable(PipelineKernel code, int device)
      : kernel_(load_kernel(code.source, code.entry, device)),
        gpu_(open_gpu(device)),
        parameters_(std::move(code.parameters)),
        maps_(std::move(code.maps)) {
    const DeviceProperties& properties = device_properties(device);
    const int free = properties.shared_bytes_per_block - kernel_.static_shared_bytes();
    const int bytes =
        pipeline_bytes(code.stage_bytes, max_stages, free, properties.compute_capability);
    if (bytes == 0) {
      throw_error(Error::Kind::runtime, code.entry, ": its smallest tiles take ", code.stage_bytes,
                  " bytes of shared memory, which this GPU does not have");
    }
    launch_ = {.threads = static_cast<uint32>(code.threads),
               .cluster = static_cast<uint32>(code.cluster),
               .shared_bytes = static_cast<uint32>(bytes),
               .overlap = properties.compute_capability >= 90};
    // A persistent block that had to wait for another's place would double the time.
    const auto resident = static_cast<uint32>(kernel_.resident_blocks(launch_));
    launch_.grid[0] =
        std::min(code.grids[0][0] * launch_.cluster, std::max(resident, launch_.cluster));
    if (maps_.empty()) return;
    encoders_ = {reinterpret_cast<EncodeTiled>(driver_function("cuTensorMapEncodeTiled")),
                 reinterpret_cast<EncodeWindows>(driver_function("cuTensorMapEncodeIm2col"))};
  }

  void run(const Bindings& bindings) const override {
    std::vector<uint64> words(parameters_.words());
    parameters_.fill(words.data(), bindings, 0);
    const ContextScope scope(gpu_);
    std::array<TensorMap, most_maps> maps{};
    for (std::size_t i = 0; i < maps_.size(); ++i) {
      const auto& [factor, describe] = maps_[i];
      const void* base =
          factor.buffer == in_workspace ? bindings.workspace : bindings.buffers[factor.buffer];
      maps.at(i) = describe(
          encoders_, static_cast<const std::byte*>(base) + factor.offset * size_of(factor.dtype));
      if (!maps.at(i).usable) {
        throw_error(Error::Kind::runtime, "the driver refused to describe an array of the shape ",
                    factor.shape, " and the strides ", factor.strides, " to TMA");
      }
    }
    std::array<void*, 2> arguments = {words.data(), maps.data()};
    kernel_.launch(launch_, bindings.stream, arguments.data());
  }

  /// What it reads or writes there is another kernel's.
  [[nodiscard]] std::size_t workspace_bytes() const override { return 0; }

 private:
  const GpuKernel& kernel_;
  const Gpu& gpu_;
  Parameters parameters_;
  std::vector<MapRecipe> maps_;
  Encoders encoders_;
  GpuLaunch launch_;
};

}  // namespace

std::unique_ptr<Executable> load_pipeline(PipelineKernel kernel, int device) {
  return std::make_unique<PipelineExecutable>(std::move(kernel), device);
}

}  // namespace tilery::detail::emitter
