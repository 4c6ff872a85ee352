// Compiles a ty::Kernel for a GPU that need not be there, and says what it would take of it.
#pragma once

#include <span>
#include <string>

#include <tilery/kernel.hpp>

#include "runtime/nvrtc.hpp"

namespace tilery::detail {

struct KernelReport {
  Cubin cubin;
  std::string ptx;  ///< It has the notes of `gpu::note`, which the cubin was compiled without.
  int threads = 0;  ///< With a pipeline's producers.
  int stages = 0;   ///< Of each input that has no count of its own.
  int shared_bytes = 0;
};

/// The arrays may be on any device. `architecture` is "sm_80" or "sm_90a", say.
KernelReport report_on(const Kernel& kernel, const KernelOptions& options,
                       std::span<const KernelArgument> arguments, const std::string& architecture);

}  // namespace tilery::detail
