// The public functions on devices.
#include <tilery/device.hpp>

#include <charconv>

#include "runtime/files.hpp"
#include "runtime/gpu.hpp"
#include "runtime/message.hpp"

namespace tilery {

Device Device::parse(std::string_view text) {
  if (text == "cpu") return cpu();
  if (text == "cuda") return cuda();
  constexpr std::string_view prefix = "cuda:";
  if (text.starts_with(prefix)) {
    int index = -1;
    const char* end = text.data() + text.size();
    const auto read = std::from_chars(text.data() + prefix.size(), end, index);
    if (read.ptr == end && index >= 0) return cuda(index);
  }
  detail::throw_error(Error::Kind::value, "a device is cpu, cuda or cuda:<index>, but got ", text);
}

std::string to_string(Device device) {
  return device.is_cpu() ? "cpu" : "cuda:" + std::to_string(device.index());
}

std::string model_name(Device device) {
  if (device.is_cuda()) return detail::device_properties(device.index()).name;
  const std::string text = detail::read_file("/proc/cpuinfo").value_or("");
  const std::size_t colon = text.find(": ", text.find("model name"));
  return colon == text.npos ? "CPU" : text.substr(colon + 2, text.find('\n', colon) - colon - 2);
}

void synchronize(Device device, Stream stream) {
  if (device.is_cuda()) detail::synchronize(device.index(), stream);
}

}  // namespace tilery
