// The CUDA driver, opened at first use, and the scopes that make a call to it safe on any thread.
#pragma once

#include <string_view>

#include "runtime/driver_api.hpp"

namespace tilery::detail {

/// 13000 for a driver that runs CUDA 13.0, or 0 if there is none. Does not start CUDA.
int driver_version();

/// Starts CUDA. Throws, saying what to do, if that cannot be done.
const cu::Functions& driver();

/// A function that the table lacks, such as "cuTensorMapEncodeTiled", as CUDA 12.0 declares it.
void* driver_function(const char* name);

[[noreturn]] void throw_driver_error(cu::Result result, std::string_view doing);

/// `doing` completes "CUDA failed while ...".
inline void check(cu::Result result, std::string_view doing) {
  if (result != cu::success) throw_driver_error(result, doing);
}

/// A GPU with its primary context: the one that the CUDA runtime and every framework use.
struct Gpu {
  int index = 0;
  int handle = 0;
  cu::Context context = nullptr;
};

/// The driver's handle for a GPU; throws if there is no such GPU. Makes no context.
int device_handle(int index);
const Gpu& open_gpu(int index);

/// Whether this thread's current context is a green one on `gpu`. That is the primary context with
/// its memory and code, but with fewer multiprocessors and with a null stream of its own.
bool is_green_context_current(const Gpu& gpu);

/// Makes a GPU's context current, as it may not be on a new thread, and then restores the caller's.
/// It never throws: a fault here shows in the call that it surrounds.
class ContextScope {
 public:
  enum Kind : bool {
    /// A green context stays current, so that the null stream means what it does to the caller.
    for_streams,
    /// For what may outlive a green context, or is about the whole GPU.
    primary,
  };

  explicit ContextScope(const Gpu& gpu, Kind kind = for_streams) {
    cu::Context current = nullptr;
    api_.CtxGetCurrent(&current);
    const bool stays = current == gpu.context ||
                       (current != nullptr && kind == for_streams && is_green_context_current(gpu));
    pushed_ = !stays && api_.CtxPushCurrent(gpu.context) == cu::success;
  }
  ~ContextScope() {
    cu::Context popped = nullptr;
    if (pushed_) api_.CtxPopCurrent(&popped);
  }
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

 private:
  const cu::Functions& api_ = driver();
  bool pushed_;
};

/// Lets this thread allocate, load code and wait for other streams without invalidating a graph
/// capture that is under way.
class RelaxedCapture {
 public:
  RelaxedCapture() { driver().ThreadExchangeStreamCaptureMode(&mode_); }
  ~RelaxedCapture() { driver().ThreadExchangeStreamCaptureMode(&mode_); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;

 private:
  int mode_ = cu::capture_relaxed;
};

}  // namespace tilery::detail
