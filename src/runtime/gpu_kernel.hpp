// A compiled kernel on one GPU: found in the caches or compiled, loaded, and launched.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

#include <tilery/core/stream.hpp>

#include "runtime/driver.hpp"

namespace tilery::detail {

struct GpuLaunch {
  std::array<std::uint32_t, 3> grid = {1, 1, 1};  ///< In blocks, not clusters.
  std::uint32_t threads = 128;
  std::uint32_t cluster = 1;       ///< Blocks along x. Leave it 1 if the kernel fixes its own.
  std::uint32_t shared_bytes = 0;  ///< Dynamic; anything up to the device's limit.
  /// May start before the stream's previous kernel ends (sm_90 on). The kernel must then run
  /// `griddepcontrol.wait` before it touches global memory.
  bool overlap = false;
};

/// Any number of threads may use one at once, whatever their current context.
class GpuKernel {
 public:
  /// `image` outlives the kernel.
  GpuKernel(std::string_view image, const std::string& entry, int device);

  /// `arguments` points at each of the kernel's parameters in turn.
  void launch(const GpuLaunch& launch, Stream stream, void** arguments) const;

  /// How many blocks of this shape the whole GPU runs at once. The grid is not read.
  [[nodiscard]] int resident_blocks(const GpuLaunch& launch) const;

  [[nodiscard]] int static_shared_bytes() const { return static_shared_bytes_; }

  /// The cubin, for `read_constant`.
  [[nodiscard]] std::string_view image() const { return image_; }

 private:
  void raise_limits(const GpuLaunch& launch) const;

  std::string_view image_;
  std::string entry_;
  const Gpu& gpu_;
  cu::Function function_ = nullptr;
  int static_shared_bytes_ = 0;
  mutable std::atomic<bool> large_shared_allowed_ = false;
  mutable std::atomic<bool> large_cluster_allowed_ = false;
};

/// The cubin for `source`, from the disk cache or else from NVRTC. Needs no GPU.
std::string cached_cubin(std::string_view source, std::string_view architecture);

/// The `extern "C" __global__` function `entry` of `source`. However many threads ask, it is
/// compiled and loaded once, and stays for the life of the process, since a CUDA graph may hold it.
/// Legal while a stream is being captured.
const GpuKernel& load_kernel(std::string_view source, std::string_view entry, int device);

}  // namespace tilery::detail
