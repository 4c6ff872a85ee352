// What a back end makes of a Program: the ways to run it, and then something to call.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <tilery/core/stream.hpp>

#include "plan/program.hpp"

namespace tilery::detail {

/// What changes from one call to the next.
struct Bindings {
  void* const* buffers = nullptr;
  const Number* scalars = nullptr;
  void* workspace = nullptr;  ///< Executable::workspace_bytes(), aligned to 16, on the device.
  Stream stream = nullptr;
};

/// A program that is ready to run. Any number of threads may run one at once.
class Executable {
 public:
  virtual ~Executable() = default;

  /// Allocates no device memory and never waits for a GPU, so a CUDA graph can capture it.
  virtual void run(const Bindings& bindings) const = 0;
  [[nodiscard]] virtual std::size_t workspace_bytes() const = 0;
};

/// One way to run a program.
struct Candidate {
  std::string schedule;       ///< "pointwise", "rows held", "columns split" and so on.
  std::string configuration;  ///< With `schedule`, names this candidate among its program's.
  std::function<std::string()> source;                 ///< The kernel's text or the list of steps.
  std::function<std::unique_ptr<Executable>()> build;  ///< Compiles, where there is need.
};

/// Each list is never empty, and has the best guess first.
std::vector<Candidate> cpu_candidates(const Program& program);
std::vector<Candidate> cuda_candidates(const Program& program, int device);

}  // namespace tilery::detail
