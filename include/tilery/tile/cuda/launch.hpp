// launch(ty::cuda(stream), ...), for files that nvcc compiles.
#pragma once

#include <tilery/core/traits.hpp>
#include <tilery/tile/cuda/target.hpp>
#include <tilery/tile/grid.hpp>

#if defined(__CUDACC__)

#include <cuda_runtime.h>

#include <string>

#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ < 1205
#error "tilery needs nvcc 12.5 or newer"
#endif

// For a call to a function that lacks TILERY_KERNEL, nvcc would only warn, and then leave the call
// out. It reports such a call where the user wrote it, so this holds for the rest of the file.
#pragma nv_diag_error 20011, 20014

#include <tilery/tile/cuda/entry.hpp>

namespace tilery {
namespace detail {

template <class Kernel, int Threads, int Cluster, class... Args>
__global__ void __launch_bounds__(KernelEntry<Kernel, Threads, Cluster, Args...>::threads,
                                  KernelEntry<Kernel, Threads, Cluster, Args...>::min_blocks)
    tile_kernel(const __grid_constant__ Kernel kernel, const __grid_constant__ Args... args) {
#if defined(__CUDA_ARCH__)
  KernelEntry<Kernel, Threads, Cluster, Args...>::run(kernel, args...);
#endif
}

inline void check_cuda(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();
  throw Error(Error::Kind::runtime, std::string("launch: ") + cudaGetErrorString(status));
}

inline int device_attribute(cudaDeviceAttr attribute) {
  int device = 0;
  int value = 0;
  check_cuda(cudaGetDevice(&device));
  check_cuda(cudaDeviceGetAttribute(&value, attribute, device));
  return value;
}

/// The current device's compute capability, or less if its features are turned off.
inline int usable_capability() {
  return least(TILERY_DETAIL_SM, 10 * device_attribute(cudaDevAttrComputeCapabilityMajor));
}

inline EncodeTiled tensor_map_encoder() {
  static void* const encode = [] {
    void* function = nullptr;
    check_cuda(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000,
                                                cudaEnableDefault));
    return function;
  }();
  return reinterpret_cast<EncodeTiled>(encode);
}

template <int Threads, int Cluster, class Kernel, class... Args>
void run_on_gpu(Stream stream, int stages, Grid blocks, const Kernel& kernel, const Args&... args) {
  using Shaped = KernelEntry<Kernel, Threads, Cluster, Args...>;
  const auto* function =
      reinterpret_cast<const void*>(&tile_kernel<Kernel, Threads, Cluster, Args...>);
  if (blocks.x * blocks.y * blocks.z == 0) return;
  if constexpr (Shaped::pairs) check_pairs(blocks);
  blocks = grid(blocks.x * Shaped::cluster, blocks.y, blocks.z);
  const unsigned cluster = Shaped::pairs && usable_capability() == 90 ? 2 : Shaped::cluster;

  cudaLaunchAttribute options[2] = {};
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(blocks.x, blocks.y, blocks.z);
  config.blockDim = dim3(Shaped::threads);
  config.stream = stream;
  config.attrs = options;
  if (cluster > 1) {
    options[config.numAttrs].id = cudaLaunchAttributeClusterDimension;
    options[config.numAttrs++].val.clusterDim = {cluster, 1, 1};
  }
  cudaFuncAttributes attributes{};
  int compiled_for = 0;
  if constexpr (Shaped::pipelined || Shaped::starts_early) {
    check_cuda(cudaFuncGetAttributes(&attributes, function));
    // A newer GPU may be running the code for an older one, with that one's needs.
    compiled_for = least(attributes.ptxVersion, usable_capability());
  }
  if (Shaped::starts_early && compiled_for >= 90) {
    options[config.numAttrs].id = cudaLaunchAttributeProgrammaticStreamSerialization;
    options[config.numAttrs++].val.programmaticStreamSerializationAllowed = 1;
  }
  if constexpr (Shaped::pipelined) {
    const int available = device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin) -
                          static_cast<int>(attributes.sharedSizeBytes);
    config.dynamicSmemBytes = pipeline_bytes(Shaped::demands, stages, available, compiled_for);
    require(config.dynamicSmemBytes > 0, "launch: the pipelined tiles do not fit in shared memory");
    check_cuda(
        cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize, available));
  }
  const void* parameters[] = {&kernel, &args...};
  check_cuda(cudaLaunchKernelExC(&config, function, const_cast<void**>(parameters)));
}

struct TimingEvent {
  cudaEvent_t handle = nullptr;
  TimingEvent() { check_cuda(cudaEventCreate(&handle)); }
  TimingEvent(const TimingEvent&) = delete;
  TimingEvent& operator=(const TimingEvent&) = delete;
  ~TimingEvent() { cudaEventDestroy(handle); }
};

}  // namespace detail

/// Queues kernel(block, args...) for each block of the grid on the target's stream.
template <int Threads, int Cluster, int Stages, class Kernel, class... Args>
void launch(CudaTarget<Threads, Cluster, Stages> target, Grid blocks, const Kernel& kernel,
            const Args&... args) {
  [[maybe_unused]] const int capability =
      (detail::is_streamed<detail::Plain<decltype(detail::streamed(args))>> || ...)
          ? detail::usable_capability()
          : 0;
  detail::run_on_gpu<Threads, Cluster>(
      target.stream_, Stages > 0 ? Stages : detail::default_stages, blocks, kernel,
      detail::described(detail::streamed(args), capability, detail::tensor_map_encoder)...);
}

/// Waits for the launches, and returns the GPU's mean milliseconds for one.
template <int Threads, int Cluster, int Stages, class Kernel, class... Args>
double launch(CudaTarget<Threads, Cluster, Stages> target, Timing timing, Grid blocks,
              const Kernel& kernel, const Args&... args) {
  detail::check(timing);
  const detail::TimingEvent start;
  const detail::TimingEvent stop;
  for (int i = 0; i < timing.warmup; ++i) launch(target, blocks, kernel, args...);
  detail::check_cuda(cudaEventRecord(start.handle, target.stream_));
  for (int i = 0; i < timing.repeats; ++i) launch(target, blocks, kernel, args...);
  detail::check_cuda(cudaEventRecord(stop.handle, target.stream_));
  detail::check_cuda(cudaEventSynchronize(stop.handle));
  float spent = 0;
  detail::check_cuda(cudaEventElapsedTime(&spent, start.handle, stop.handle));
  return spent / timing.repeats;
}

}  // namespace tilery

#else

namespace tilery {

template <int Threads, int Cluster, int Stages, class... Args>
void launch(CudaTarget<Threads, Cluster, Stages> /*target*/, const Args&... /*args*/) {
  static_assert(detail::never<Args...>,
                "launch(ty::cuda(...)) needs nvcc: compile this file with it, or use ty::Kernel");
}

}  // namespace tilery

#endif
