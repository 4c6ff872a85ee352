// InPlace: whether a plan may write an output over one of its inputs, as an update of a cache or of
// a weight does.
#pragma once

#include <atomic>
#include <utility>
#include <vector>

#include "plan/execution_plan.hpp"

namespace tilery::detail {

class InPlace {
 public:
  /// `plan` outlives this.
  explicit InPlace(const ExecutionPlan& plan);

  /// Whether output `index` may start at the same address as an argument: no stage then reads an
  /// element of the argument that has been overwritten. Any number of threads may ask at once.
  [[nodiscard]] bool allows(int index, int argument) const;

 private:
  [[nodiscard]] bool is_safe(int output, int input) const;

  const ExecutionPlan& plan_;
  std::vector<std::vector<int>>
      stages_;  ///< By buffer: those that read an input or write an output.
  /// For each output, the last argument that was asked about, counting from 1, negated if refused.
  mutable std::vector<std::atomic<int>> verdicts_;
};

/// If a program only copies elements to the same places in other buffers, those pairs of buffers.
/// It need not run when the two of each pair have one address.
std::vector<std::pair<int, int>> identity_copies(const Program& program);

}  // namespace tilery::detail
