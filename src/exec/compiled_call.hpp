// CompiledCall: all that is worked out once for calls that look alike.
#pragma once

#include <optional>
#include <vector>

#include "exec/executor.hpp"
#include "exec/trace.hpp"
#include "plan/in_place.hpp"

namespace tilery::detail {

class CompiledCall {
 public:
  CompiledCall(const Function& function, const TracedCall& call, const BuildOptions& options);

  [[nodiscard]] Device device() const { return device_; }
  [[nodiscard]] const Executor& executor() const { return executor_; }
  [[nodiscard]] const std::vector<StridedArray>& outputs() const {
    return executor_.plan().outputs;
  }
  [[nodiscard]] std::size_t workspace_bytes() const { return workspace_bytes_; }

  /// Throws if a number breaks its operator's rule.
  void check_numbers(std::span<const Argument> arguments) const;

  /// Empty, or for each out whether it cannot be written directly, since it overlaps an input that
  /// is still needed. Throws if two outs overlap, or a donated argument overlaps any other array.
  [[nodiscard]] std::vector<bool> blocked_outs(std::span<const Argument> arguments,
                                               std::span<const Tensor> outs) const;

  /// Makes the results, unless the caller gave them, and queues the work. Takes the workspace from
  /// the caller if it is null.
  void run(Caller& caller, void* workspace = nullptr) const;

 private:
  void check_data(std::span<const Argument> arguments, void* workspace) const;

  Device device_;
  std::string name_;
  std::vector<std::shared_ptr<const Family>> families_;  ///< Those of the replacements.
  Executor executor_;
  InPlace in_place_;
  std::vector<int> donated_;
  std::size_t workspace_bytes_;
  bool is_slow_;  ///< Worth letting other Python threads run.
  std::vector<std::pair<int, NumberCheck>> number_checks_;  ///< By slot.
  std::optional<Executor> measurer_;                        ///< Computes what `data_checks_` see.
  std::vector<NumberCheck> data_checks_;
};

}  // namespace tilery::detail
