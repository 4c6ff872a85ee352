#include "runtime/gpu_kernel.hpp"

#include <memory>
#include <tuple>
#include <utility>

#include "runtime/disk_cache.hpp"
#include "runtime/gpu.hpp"
#include "runtime/message.hpp"
#include "runtime/nvrtc.hpp"
#include "runtime/once_map.hpp"

namespace tilery::detail {
namespace {

// What a kernel may use without asking the driver for more.
constexpr std::uint32_t default_shared_bytes = 48 * 1024;
constexpr std::uint32_t portable_cluster = 8;

cu::LaunchConfig configure(const GpuLaunch& launch, Stream stream,
                           cu::LaunchAttribute (&attributes)[2]) {
  unsigned count = 0;
  if (launch.cluster > 1) attributes[count++] = {cu::launch_cluster, {launch.cluster, 1, 1}};
  if (launch.overlap) attributes[count++] = {cu::launch_overlap, {1}};
  return {.grid = {launch.grid[0], launch.grid[1], launch.grid[2]},
          .block = {launch.threads, 1, 1},
          .shared_bytes = launch.shared_bytes,
          .stream = stream,
          .attributes = count > 0 ? attributes : nullptr,
          .attribute_count = count};
}

}  // namespace

GpuKernel::GpuKernel(std::string_view image, const std::string& entry, int device)
    : image_(image), entry_(entry), gpu_(open_gpu(device)) {
  const ContextScope scope(gpu_, ContextScope::primary);
  const RelaxedCapture relaxed;
  const std::string doing = "loading the kernel " + entry;
  cu::Module module = nullptr;
  check(driver().ModuleLoadData(&module, image_.data()), doing);
  check(driver().ModuleGetFunction(&function_, module, entry.c_str()), doing);
  check(driver().FuncGetAttribute(&static_shared_bytes_, cu::function_static_shared, function_),
        doing);
}

void GpuKernel::raise_limits(const GpuLaunch& launch) const {
  const auto raise = [&](std::atomic<bool>& raised, int attribute, int value) {
    const RelaxedCapture relaxed;
    check(driver().FuncSetAttribute(function_, attribute, value), "raising a kernel's limits");
    raised = true;
  };
  if (launch.shared_bytes + static_cast<std::uint32_t>(static_shared_bytes_) >
          default_shared_bytes &&
      !large_shared_allowed_) {
    raise(large_shared_allowed_, cu::function_dynamic_shared,
          device_properties(gpu_.index).shared_bytes_per_block - static_shared_bytes_);
  }
  if (launch.cluster > portable_cluster && !large_cluster_allowed_) {
    raise(large_cluster_allowed_, cu::function_large_cluster, 1);
  }
}

void GpuKernel::launch(const GpuLaunch& launch, Stream stream, void** arguments) const {
  const ContextScope scope(gpu_);
  raise_limits(launch);
  cu::LaunchAttribute attributes[2];
  const cu::LaunchConfig config = configure(launch, stream, attributes);
  const cu::Result result = driver().LaunchKernelEx(&config, function_, arguments, nullptr);
  if (result != cu::success) {
    throw_driver_error(result,
                       join("launching ", entry_, " on the grid ", Dims(launch.grid), " with ",
                            launch.threads, " threads, clusters of ", launch.cluster, " and ",
                            launch.shared_bytes, " bytes of shared memory"));
  }
}

int GpuKernel::resident_blocks(const GpuLaunch& launch) const {
  constexpr std::string_view doing = "working out a kernel's occupancy";
  const ContextScope scope(gpu_, ContextScope::primary);
  const RelaxedCapture relaxed;
  raise_limits(launch);
  int count = 0;
  if (launch.cluster == 1) {
    check(driver().OccupancyMaxActiveBlocksPerMultiprocessor(
              &count, function_, static_cast<int>(launch.threads), launch.shared_bytes),
          doing);
    return count * device_properties(gpu_.index).multiprocessors;
  }
  GpuLaunch one_cluster = launch;
  one_cluster.grid = {launch.cluster, 1, 1};
  one_cluster.overlap = false;
  cu::LaunchAttribute attributes[2];
  const cu::LaunchConfig config = configure(one_cluster, nullptr, attributes);
  check(driver().OccupancyMaxActiveClusters(&count, function_, &config), doing);
  return count * static_cast<int>(launch.cluster);
}

std::string cached_cubin(std::string_view source, std::string_view architecture) {
  return cache_fetch("cubin", join(compiler_identity(architecture), "\n", source),
                     [&] { return compile_cubin(source, architecture).image; });
}

const GpuKernel& load_kernel(std::string_view source, std::string_view entry, int device) {
  using Text = std::pair<std::string, std::string>;
  static auto& images = *new OnceMap<Text, std::string>;
  static auto& kernels = *new OnceMap<std::pair<Text, int>, std::unique_ptr<GpuKernel>>;
  return *kernels.get({Text(source, entry), device}, [&] {
    const DeviceProperties& gpu = device_properties(device);
    const std::string text = join(gpu.preamble, source);
    const std::string& image = images.get(Text(text, gpu.architecture),
                                          [&] { return cached_cubin(text, gpu.architecture); });
    return std::make_unique<GpuKernel>(image, std::string(entry), device);
  });
}

}  // namespace tilery::detail
