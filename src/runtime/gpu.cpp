#include "runtime/gpu.hpp"

#include <algorithm>
#include <memory>

#include "runtime/bad_index.hpp"
#include "runtime/driver.hpp"
#include "runtime/message.hpp"
#include "runtime/once_map.hpp"
#include "runtime/settings.hpp"

namespace tilery::detail {
namespace {

int usable_capability(int capability) {
  const std::string cap = setting("TILERY_GPU_FEATURES");
  if (cap.empty()) return capability;
  if (cap != "80" && cap != "sm_80") {
    throw_error(Error::Kind::value, "TILERY_GPU_FEATURES is '", cap,
                "', but must be sm_80 or not set");
  }
  return std::min(capability, 80);
}

DeviceProperties read_properties(int device) {
  const int handle = device_handle(device);
  constexpr std::string_view doing = "reading a GPU's properties";
  const auto attribute = [&](int which) {
    int value = 0;
    check(driver().DeviceGetAttribute(&value, which, handle), doing);
    return value;
  };
  char name[256] = {};
  std::size_t memory_bytes = 0;
  check(driver().DeviceGetName(name, sizeof name - 1, handle), doing);
  check(driver().DeviceTotalMem(&memory_bytes, handle), doing);
  const int capability = 10 * attribute(cu::capability_major) + attribute(cu::capability_minor);
  const int usable = usable_capability(capability);
  return {
      .name = name,
      .compute_capability = usable,
      // Hopper's matrix instructions exist only in its own variant of the architecture.
      .architecture = join("sm_", capability, capability == 90 ? "a" : ""),
      .preamble = usable < capability ? "#define TILERY_GPU_FEATURES 80\n#line 1\n" : "",
      .multiprocessors = attribute(cu::multiprocessors),
      .threads_per_multiprocessor = attribute(cu::threads_per_multiprocessor),
      .shared_bytes_per_block = attribute(cu::shared_per_block),
      .shared_bytes_per_multiprocessor = attribute(cu::shared_per_multiprocessor),
      .l2_bytes = attribute(cu::l2_bytes),
      .memory_bytes = static_cast<std::int64_t>(memory_bytes),
  };
}

auto make_event() {
  cu::Event event = nullptr;
  check(driver().EventCreate(&event, 0), "making an event");
  return std::unique_ptr<CUevent_st, cu::Result (*)(cu::Event)>(event, driver().EventDestroy);
}

}  // namespace

const DeviceProperties& device_properties(int device) {
  static auto& known = *new OnceMap<int, DeviceProperties>;
  return known.get(device, [&] { return read_properties(device); });
}

bool is_capturing(int device, Stream stream) {
  const ContextScope scope(open_gpu(device));
  int status = 0;
  check(driver().StreamIsCapturing(stream, &status), "asking whether a stream is being captured");
  return status != 0;
}

void synchronize(int device, Stream stream) {
  const ContextScope scope(open_gpu(device));
  const RelaxedCapture relaxed;
  check(driver().StreamSynchronize(stream), "waiting for a stream");
  report_bad_index(device, stream);
}

double time_on_gpu(int device, Stream stream, const std::function<void()>& enqueue) {
  constexpr std::string_view doing = "timing a kernel";
  const ContextScope scope(open_gpu(device));
  const RelaxedCapture relaxed;
  const auto start = make_event();
  const auto stop = make_event();
  check(driver().EventRecord(start.get(), stream), doing);
  enqueue();
  check(driver().EventRecord(stop.get(), stream), doing);
  check(driver().EventSynchronize(stop.get()), doing);
  float milliseconds = 0;
  check(driver().EventElapsedTime(&milliseconds, start.get(), stop.get()), doing);
  return milliseconds;
}

}  // namespace tilery::detail
