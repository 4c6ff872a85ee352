// What a back end makes of a Program: the ways to run it, each of which is a few launches.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <functional>
#include <map>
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
  void* scratch = nullptr;  ///< The most that the candidate's launches ask for, aligned to 16.
  Stream stream = nullptr;
  void* bad_index = nullptr;  ///< Where a GPU reports one. If null, it does not.

  /// The element at index zero.
  [[nodiscard]] std::byte* address_of(const StridedArray& array) const {
    return static_cast<std::byte*>(array.buffer == in_scratch ? scratch : buffers[array.buffer]) +
           (array.offset * size_of(array.dtype));
  }
};

/// A kernel that is ready to run. Any number of threads may run one at once.
class Executable {
 public:
  virtual ~Executable() = default;

  /// Allocates no device memory and never waits for a GPU, so a CUDA graph can capture it.
  virtual void run(const Bindings& bindings) const = 0;
};

/// A kernel before it is compiled.
class Code {
 public:
  virtual ~Code() = default;

  /// The text that a GPU's compiler gets, or the steps that a CPU takes.
  [[nodiscard]] virtual std::string listing() const = 0;
  /// Compiles, where there is need. `device` is the index of a GPU, or -1 for the CPU.
  [[nodiscard]] virtual std::shared_ptr<const Executable> load(int device) const = 0;
  /// Whether running it again with the same bindings queues the same work, and does nothing else.
  [[nodiscard]] virtual bool is_replayable() const { return false; }
  /// Whether it needs Bindings::bad_index.
  [[nodiscard]] virtual bool reports_bad_indices() const { return false; }
};

using GridSize = std::array<std::uint32_t, 3>;

struct Launch {
  std::string schedule;
  std::string configuration;
  std::string name = {};  ///< On a GPU, as a profiler shows it. Equal kernels have equal names.
  std::vector<GridSize> grids =
      {};  ///< On a GPU, one for each pass that the kernel is started for.
  Footprint footprint = {};
  std::int64_t scratch_bytes = 0;
  std::shared_ptr<const Code> code = {};
};

/// One way to run a program.
struct Candidate {
  std::string schedule;       ///< "pointwise", "rows held", "columns split" and so on.
  std::string configuration;  ///< With `schedule`, names this candidate in tuning files.
  /// In order. They share their scratch memory, and the planner's program need not outlive them.
  std::function<std::vector<Launch>()> launches;
};

inline std::int64_t scratch_bytes_of(std::span<const Launch> launches) {
  return std::ranges::max(launches, {}, &Launch::scratch_bytes).scratch_bytes;
}

/// What a family may ask of the data that its candidates are timed on.
struct TrialData {
  std::map<int, std::int64_t> filled;  ///< By buffer: one value for all of it.
  int precision = 8;  ///< Bytes of the narrowest float that a kernel may round to on its way.
};

}  // namespace tilery::detail
