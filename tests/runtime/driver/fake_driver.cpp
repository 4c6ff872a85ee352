#include "fake_driver.hpp"

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string_view>

using namespace tilery::detail::cu;
using tilery::Stream;

struct CUctx_st {};
struct CUfunc_st {
  Context context = nullptr;
  std::atomic<unsigned> shared_limit = 48 * 1024;
};

namespace tilery::test {

FakeDriver& fake_driver() {
  static FakeDriver state;
  return state;
}

FakeThread& fake_thread() {
  thread_local FakeThread state;
  return state;
}

namespace {

constexpr Result invalid_value = 1;
constexpr Result invalid_context = 201;
CUctx_st contexts[4];  // The two primary contexts, and then a green context of each.
CUfunc_st functions[64];

Context current() {
  return fake_thread().contexts.empty() ? nullptr : fake_thread().contexts.back();
}
int current_device() { return static_cast<int>(current() - contexts) % 2; }
Result needs_context() { return current() != nullptr ? success : invalid_context; }

Result unsafe_in_capture() {
  if ((fake_driver().capturing || fake_driver().capturing_elsewhere) &&
      fake_thread().capture_mode != capture_relaxed) {
    fake_driver().capture_invalidated = true;
  }
  return needs_context();
}

/// A capture records such a call on its own stream, but forbids it on any other.
Result in_stream_order() { return fake_driver().capturing ? needs_context() : unsafe_in_capture(); }

Result give(auto* out, auto value) {
  *out = value;
  return success;
}

Result allocate(Address* address, std::size_t bytes) {
  if (bytes > std::size_t{1} << 30) return out_of_memory;
  ++fake_driver().live_allocations;
  return give(address, reinterpret_cast<Address>(std::malloc(bytes)));
}

Result release(Address address) {
  --fake_driver().live_allocations;
  std::free(reinterpret_cast<void*>(address));
  return success;
}

Result launch(const LaunchConfig* config, Function function, void** parameters, void**) {
  if (current() == nullptr || function->context != &contexts[current_device()]) {
    return invalid_context;
  }
  if (config->shared_bytes > function->shared_limit) return invalid_value;
  for (unsigned i = 0; i < config->attribute_count; ++i) {
    const LaunchAttribute& attribute = config->attributes[i];
    if (attribute.id == launch_cluster && attribute.value[0] > fake_driver().largest_cluster) {
      return invalid_cluster_size;
    }
  }
  if (fake_thread().on_launch) fake_thread().on_launch(parameters);
  ++fake_driver().launches;
  fake_thread().launched = *config;
  fake_thread().launched_in = current();
  fake_thread().attributes.assign(config->attributes, config->attributes + config->attribute_count);
  return success;
}

Functions make_functions() {
  Functions f;
  f.Init = [](unsigned) { return ++fake_driver().starts, success; };
  f.GetErrorName = f.GetErrorString = [](Result, const char** text) { return give(text, "fake"); };
  f.DeviceGet = [](int* handle, int index) { return give(handle, index); };
  f.DeviceGetCount = [](int* count) { return give(count, 2); };
  f.DeviceGetName = [](char* name, int, int) { return give(name, 'F'); };
  f.DeviceTotalMem = [](std::size_t* bytes, int) { return give(bytes, 1U << 30); };
  f.DeviceGetAttribute = [](int* value, int which, int) {
    if (which == has_memory_pools) return give(value, +fake_driver().has_pools);
    return give(value, which == capability_major ? 9 : which == shared_per_block ? 232448 : 0);
  };
  f.DevicePrimaryCtxRetain = [](Context* context, int i) { return give(context, &contexts[i]); };
  f.CtxGetCurrent = [](Context* context) { return give(context, current()); };
  f.CtxGetDevice = [](int* handle) { return give(handle, current_device()); };
  f.CtxPushCurrent = [](Context context) {
    return fake_thread().contexts.push_back(context), success;
  };
  f.CtxPopCurrent = [](Context*) { return fake_thread().contexts.pop_back(), success; };
  f.ThreadExchangeStreamCaptureMode = [](int* mode) {
    return std::swap(*mode, fake_thread().capture_mode), success;
  };
  f.MemAlloc = [](Address* address, std::size_t bytes) {
    return unsafe_in_capture() == success ? allocate(address, bytes) : invalid_context;
  };
  f.MemFree = [](Address address) {
    return unsafe_in_capture() == success ? release(address) : invalid_context;
  };
  f.MemHostAlloc = [](void** memory, std::size_t, unsigned) {
    alignas(16) static std::int64_t records[2][2];
    *memory = records[current_device()];
    return unsafe_in_capture();
  };
  f.MemPoolCreate = [](Pool*, const PoolProperties*) { return unsafe_in_capture(); };
  f.MemPoolSetAttribute = [](Pool, int, void*) { return unsafe_in_capture(); };
  f.MemAllocFromPoolAsync = [](Address* address, std::size_t bytes, Pool, Stream) {
    return in_stream_order() == success ? allocate(address, bytes) : invalid_context;
  };
  f.MemFreeAsync = [](Address address, Stream) {
    return in_stream_order() == success ? release(address) : invalid_context;
  };
  f.MemcpyAsync = [](Address to, Address from, std::size_t bytes, Stream) {
    std::memcpy(reinterpret_cast<void*>(to), reinterpret_cast<void*>(from), bytes);
    return needs_context();
  };
  f.StreamSynchronize = [](Stream) {
    if (fake_driver().capturing) fake_driver().capture_invalidated = true;
    return unsafe_in_capture();
  };
  f.StreamIsCapturing = [](Stream, int* status) { return give(status, +fake_driver().capturing); };
  f.StreamCreate = [](Stream* stream, unsigned) {
    return give(stream, reinterpret_cast<Stream>(&contexts));
  };
  f.StreamBeginCapture = [](Stream, int) { return needs_context(); };
  f.StreamEndCapture = [](Stream, Graph*) { return needs_context(); };
  f.GraphInstantiateWithFlags = [](GraphExec*, Graph, unsigned long long) {
    return ++fake_driver().live_graphs, success;
  };
  f.GraphExecDestroy = [](GraphExec) { return --fake_driver().live_graphs, success; };
  f.GraphLaunch = [](GraphExec, Stream) { return ++fake_driver().graph_launches, needs_context(); };
  f.ModuleLoadData = [](Module*, const void*) { return unsafe_in_capture(); };
  f.ModuleGetFunction = [](Function* function, Module, const char*) {
    *function = &functions[fake_driver().modules++];
    return give(&(*function)->context, current());
  };
  f.FuncGetAttribute = [](int* value, int, Function) { return give(value, 0); };
  f.FuncSetAttribute = [](Function function, int, int value) {
    return give(&function->shared_limit, static_cast<unsigned>(value));
  };
  f.LaunchKernelEx = launch;
  return f;
}

}  // namespace

Context fake_green_context(int device) { return &contexts[2 + device]; }

extern "C" Result cuStreamGetGreenCtx(Stream, void** green) {
  return give(green, current() == fake_green_context(current_device()) ? current() : nullptr);
}

extern "C" Result cuDriverGetVersion(int* version) {
  return give(version, fake_driver().version.load());
}

extern "C" Result cuGetProcAddress_v2(const char* name, void** found, int version, std::uint64_t,
                                      int*) {
  static const Functions table = make_functions();
  if (version > fake_driver().version) return invalid_value;
#define ROW(field, ...) \
  if (std::string_view(name) == "cu" #field) *found = reinterpret_cast<void*>(table.field);
  TILERY_DETAIL_DRIVER_FUNCTIONS(ROW)
#undef ROW
  if (std::string_view(name) == "cuTensorMapEncodeTiled" ||
      std::string_view(name) == "cuStreamGetCaptureInfo" ||
      std::string_view(name) == "cuStreamUpdateCaptureDependencies") {
    *found = reinterpret_cast<void*>(+[] { return needs_context(); });
  }
  if (*found == nullptr) *found = reinterpret_cast<void*>(std::abort);
  return success;
}

}  // namespace tilery::test
