#include "runtime/driver.hpp"

#include <dlfcn.h>

#include <cstdint>

#include "runtime/message.hpp"
#include "runtime/once_map.hpp"

namespace tilery {
namespace detail {
namespace {

void* driver_symbol(const char* name) {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  return library != nullptr ? dlsym(library, name) : nullptr;
}

std::string describe(const cu::Functions& api, cu::Result result) {
  const char* name = nullptr;
  const char* text = nullptr;
  api.GetErrorName(result, &name);
  api.GetErrorString(result, &text);
  if (name == nullptr || text == nullptr) return join("error ", result);
  const char* advice = "";
  if (result == cu::not_initialized) {
    advice = "; a process that was forked after CUDA started cannot use it, so spawn it instead";
  } else if (result == cu::invalid_image) {
    advice = "; if NVRTC is newer than the driver, update the driver or set TILERY_NVRTC";
  } else if (result == cu::invalid_cluster_size) {
    advice =
        "; this GPU, or the part of it in use, cannot run so large a cluster: lower a ty.Kernel's, "
        "or set TILERY_GPU_FEATURES=sm_80 for operators that use none";
  }
  return join(text, " (", name, ")", advice);
}

cu::Functions start_driver() {
  cu::Functions api;
#define TILERY_DETAIL_ROW(name, ...) \
  api.name = reinterpret_cast<decltype(api.name)>(driver_function("cu" #name));
  TILERY_DETAIL_DRIVER_FUNCTIONS(TILERY_DETAIL_ROW)
#undef TILERY_DETAIL_ROW
  if (const cu::Result result = api.Init(0); result != cu::success) {
    throw_error(Error::Kind::runtime,
                "a GPU was asked for, but CUDA did not start: ", describe(api, result),
                "; check nvidia-smi and CUDA_VISIBLE_DEVICES");
  }
  return api;
}

}  // namespace

int driver_version() {
  const auto get = reinterpret_cast<cu::Result (*)(int*)>(driver_symbol("cuDriverGetVersion"));
  int version = 0;
  return get != nullptr && get(&version) == cu::success ? version : 0;
}

void* driver_function(const char* name) {
  const int version = driver_version();
  if (version == 0) {
    throw_error(Error::Kind::runtime,
                "a GPU was asked for, but NVIDIA's driver (libcuda.so.1) was not found: install "
                "it, or work on the CPU");
  }
  using Find = cu::Result (*)(const char*, void**, int, std::uint64_t, int*);
  const auto find = reinterpret_cast<Find>(driver_symbol("cuGetProcAddress_v2"));
  void* function = nullptr;
  int status = 0;
  if (find != nullptr) find(name, &function, cu::api_version, cu::legacy_stream_symbols, &status);
  if (function == nullptr) {
    throw_error(Error::Kind::runtime, "NVIDIA's driver runs CUDA ", version / 1000, ".",
                version % 1000 / 10, " and lacks ", name,
                ": update it to one that runs CUDA 12.0 or newer");
  }
  return function;
}

const cu::Functions& driver() {
  static const cu::Functions api = start_driver();
  return api;
}

void throw_driver_error(cu::Result result, std::string_view doing) {
  throw_error(result == cu::out_of_memory ? Error::Kind::memory : Error::Kind::runtime,
              "CUDA failed while ", doing, ": ", describe(driver(), result));
}

int device_handle(int index) {
  int count = 0;
  check(driver().DeviceGetCount(&count), "counting GPUs");
  if (index < 0 || index >= count) {
    throw_error(Error::Kind::value, "there is no ", Device::cuda(index), ": the GPU count is ",
                count);
  }
  int handle = 0;
  check(driver().DeviceGet(&handle, index), "opening a GPU");
  return handle;
}

const Gpu& open_gpu(int index) {
  // Never destroyed, like the other caches: static objects' destructors may still free GPU memory.
  static auto& gpus = *new OnceMap<int, Gpu>;
  return gpus.get(index, [&] {
    const int handle = device_handle(index);
    const RelaxedCapture relaxed;
    Gpu opened = {.index = index, .handle = handle};
    check(driver().DevicePrimaryCtxRetain(&opened.context, handle), "opening a GPU");
    return opened;
  });
}

bool is_green_context_current(const Gpu& gpu) {
  // Drivers before CUDA 12.4 have neither this function nor green contexts.
  static const auto green_context_of =
      reinterpret_cast<cu::Result (*)(Stream, void**)>(driver_symbol("cuStreamGetGreenCtx"));
  void* green = nullptr;
  int handle = 0;
  return green_context_of != nullptr && green_context_of(nullptr, &green) == cu::success &&
         green != nullptr && driver().CtxGetDevice(&handle) == cu::success && handle == gpu.handle;
}

}  // namespace detail

int cuda_device_count() {
  int count = 0;
  try {
    detail::driver().DeviceGetCount(&count);
  } catch (const Error&) {
    return 0;
  }
  return count;
}

}  // namespace tilery
