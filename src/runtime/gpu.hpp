// What the library asks of a GPU besides memory and kernels: its properties, and its streams'
// state. Each function works on any thread, and leaves the thread's current context as it found it.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include <tilery/core/stream.hpp>

namespace tilery::detail {

struct DeviceProperties {
  std::string name;
  int compute_capability = 0;  ///< Whose features to use, 90 for 9.0: TILERY_GPU_FEATURES caps it.
  std::string architecture;    ///< What kernels are compiled for: "sm_80", "sm_90a".
  std::string preamble;        ///< Goes before every kernel's source, to tell it of that cap.
  int multiprocessors = 0;
  int threads_per_multiprocessor = 0;
  int shared_bytes_per_block = 0;  ///< The most that a kernel can ask for.
  int shared_bytes_per_multiprocessor = 0;
  int l2_bytes = 0;
  std::int64_t memory_bytes = 0;
};

/// Throws, saying what to do, if there is no driver or no such GPU.
const DeviceProperties& device_properties(int device);

/// Whether work put on `stream` goes into a CUDA graph, in which case nothing may wait for it.
bool is_capturing(int device, Stream stream);

/// Then reports any bad index that a kernel has met.
void synchronize(int device, Stream stream);

/// The milliseconds that the GPU spends on the work that `enqueue` puts on `stream`.
double time_on_gpu(int device, Stream stream, const std::function<void()>& enqueue);

}  // namespace tilery::detail
