// Executor: compiles a launch list, and runs it.
#pragma once

#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "exec/call_array.hpp"
#include "exec/launch_list.hpp"
#include "exec/replay.hpp"

namespace tilery::detail {

class Executor {
 public:
  Executor(ExecutionPlan plan, Device device, const BuildOptions& options);

  /// `outputs` has the address of each of the plan's.
  void run(std::span<const Argument> arguments, std::span<void* const> outputs, void* workspace,
           Stream stream) const;

  [[nodiscard]] const LaunchList& list() const { return list_; }
  [[nodiscard]] const ExecutionPlan& plan() const { return list_.plan; }
  [[nodiscard]] std::size_t workspace_bytes() const { return list_.memory.workspace_bytes; }

 private:
  struct LoadedStage {
    std::vector<std::shared_ptr<const Executable>> kernels;
    std::size_t first_scalar = 0;
    std::vector<std::pair<int, int>> identity_copies;
  };

  void load();
  void launch(std::span<void*> buffers, const Number* scalars, void* workspace,
              Stream stream) const;

  LaunchList list_;
  std::vector<LoadedStage> stages_;
  std::vector<ScalarSource> scalars_;  ///< Of all the stages.
  void* bad_index_ = nullptr;
  std::unique_ptr<Replay> replay_;
};

}  // namespace tilery::detail
