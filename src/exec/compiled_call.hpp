// CompiledCall: all that is worked out once for calls that look alike.
#pragma once

#include <optional>
#include <vector>

#include "exec/executor.hpp"
#include "exec/trace.hpp"

namespace tilery::detail {

class CompiledCall {
 public:
  CompiledCall(const Function& function, const TracedCall& call, const BuildOptions& options);

  [[nodiscard]] Device device() const { return device_; }
  [[nodiscard]] const Executor& executor() const { return executor_; }
  [[nodiscard]] const std::vector<ArrayType>& outputs() const { return executor_.plan().outputs; }
  [[nodiscard]] std::size_t workspace_bytes() const { return workspace_bytes_; }

  /// Throws if a number breaks its operator's rule.
  void check_numbers(std::span<const Argument> arguments) const;

  /// Whether no out overlaps an input, unless exactly and where that is safe.
  [[nodiscard]] bool can_write(std::span<const Argument> arguments,
                               std::span<const Tensor> outs) const;

  /// Makes the results, unless the caller gave them, and queues the work. Takes the workspace from
  /// the caller if it is null.
  void run(Caller& caller, void* workspace = nullptr) const;

 private:
  void check_data(std::span<const Argument> arguments, void* workspace) const;

  Device device_;
  Executor executor_;
  std::size_t workspace_bytes_;
  bool is_slow_ = false;  ///< Worth letting other Python threads run.
  std::vector<std::pair<int, NumberCheck>> number_checks_;  ///< By slot.
  std::optional<Executor> measurer_;                        ///< Computes what `data_checks_` see.
  std::vector<NumberCheck> data_checks_;
};

}  // namespace tilery::detail
