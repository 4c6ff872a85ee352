// Captures GPU work once and replays it. The driver is opened at run time, so that this example
// builds with no CUDA toolkit; a program that has one would call cudaStreamBeginCapture instead.
#pragma once

#include <dlfcn.h>

#include <functional>
#include <stdexcept>
#include <string>

#include <tilery/device.hpp>

namespace llama {

/// Its handles last as long as the process.
class CudaGraph {
 public:
  CudaGraph(tilery::Device device, const std::function<void(tilery::Stream)>& work) {
    constexpr unsigned no_flags = 0;
    constexpr int strictest_capture = 0;
    int handle = 0;
    void* context = nullptr;
    void* graph = nullptr;
    call("cuDeviceGet", &handle, device.index());
    call("cuDevicePrimaryCtxRetain", &context, handle);
    call("cuCtxSetCurrent", context);
    call("cuStreamCreate", &stream_, no_flags);
    call("cuStreamBeginCapture_v2", stream_, strictest_capture);
    work(stream_);
    call("cuStreamEndCapture", stream_, &graph);
    call("cuGraphInstantiateWithFlags", &executable_, graph, 0ULL);
  }

  void replay() const { call("cuGraphLaunch", executable_, stream_); }
  [[nodiscard]] tilery::Stream stream() const { return stream_; }

 private:
  template <class... Argument>
  static void call(const std::string& name, Argument... arguments) {
    static void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
    const auto function = reinterpret_cast<int (*)(Argument...)>(dlsym(driver, name.c_str()));
    if (function == nullptr) throw std::runtime_error("the CUDA driver has no " + name);
    if (const int error = function(arguments...); error != 0) {
      throw std::runtime_error(name + " failed with error " + std::to_string(error));
    }
  }

  tilery::Stream stream_ = nullptr;
  void* executable_ = nullptr;
};

}  // namespace llama
