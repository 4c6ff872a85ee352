// Where a tensor's memory lives: the host, or one of the GPUs.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

#include <tilery/core/stream.hpp>

namespace tilery {

/// Only a name: making one never starts CUDA.
class Device {
 public:
  /// The host.
  constexpr Device() = default;

  static constexpr Device cpu() { return {}; }
  static constexpr Device cuda(int index = 0) { return {true, index}; }
  /// Reads "cpu", "cuda" or "cuda:1".
  static Device parse(std::string_view text);

  [[nodiscard]] constexpr bool is_cpu() const { return !cuda_; }
  [[nodiscard]] constexpr bool is_cuda() const { return cuda_; }
  [[nodiscard]] constexpr int index() const { return index_; }

  friend constexpr auto operator<=>(Device, Device) = default;

 private:
  constexpr Device(bool cuda, int index) : cuda_(cuda), index_(index) {}

  bool cuda_ = false;
  std::int32_t index_ = 0;
};

/// "cpu" or "cuda:0".
std::string to_string(Device device);

/// The number of usable GPUs, 0 without a driver. Starts the driver, so call it after any fork.
int cuda_device_count();

/// The model of the processor or the GPU, for people to read.
std::string model_name(Device device);

/// Waits for the work queued on a GPU's stream. A CPU has none.
void synchronize(Device device, Stream stream = nullptr);

}  // namespace tilery
