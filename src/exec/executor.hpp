// Executor: a plan with a kernel built for each stage.
#pragma once

#include <memory>
#include <vector>

#include <tilery/plan.hpp>

#include "plan/executable.hpp"
#include "plan/execution_plan.hpp"

namespace tilery::detail {

struct BuildOptions : PlanOptions {
  /// For tests: take this candidate of each program, or its last if it has fewer.
  int candidate = -1;
};

class Executor {
 public:
  Executor(ExecutionPlan plan, Device device, const BuildOptions& options);

  /// The last entries of `buffers` are for the temporaries, and are filled in here.
  void run(std::span<const Argument> arguments, std::span<void*> buffers, void* workspace,
           Stream stream) const;

  [[nodiscard]] const ExecutionPlan& plan() const { return plan_; }
  [[nodiscard]] const std::vector<PlannedKernel>& kernels() const { return kernels_; }
  [[nodiscard]] std::size_t workspace_bytes() const { return workspace_bytes_; }
  /// Whether it would have been tuned, had a CUDA graph not been capturing.
  [[nodiscard]] bool is_provisional() const { return provisional_; }

 private:
  struct Launch {
    std::unique_ptr<Executable> executable;
    Replacement replacement;
  };

  using Build = decltype(Candidate::build);

  /// Each adds a launch, and returns what builds its executable, if it needs one.
  Build add(const ProgramCall& call, const BuildOptions& options);
  Build add(const ExternalCall& call, const BuildOptions& options);

  ExecutionPlan plan_;
  Device device_;
  std::vector<Launch> launches_;
  std::vector<PlannedKernel> kernels_;
  std::size_t workspace_bytes_ = 0;
  bool provisional_ = false;
};

/// Best first.
std::vector<Candidate> candidates_for(const Program& program, Device device);

/// Scratch for one call, on the stack unless there is much of it.
template <class T>
class CallArray {
 public:
  explicit CallArray(std::size_t size) : many_(size > few ? size : 0), size_(size) {}

  std::span<T> span() { return {many_.empty() ? few_.data() : many_.data(), size_}; }

 private:
  static constexpr std::size_t few = 16;

  std::array<T, few> few_ = {};
  std::vector<T> many_;
  std::size_t size_;
};

inline Scalar value_of(const ScalarSource& source, std::span<const Argument> arguments) {
  return source.slot < 0 ? source.value : std::get<Scalar>(arguments[source.slot]);
}

}  // namespace tilery::detail
