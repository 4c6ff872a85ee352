// Schedule: when each step of a program is computed, and each output stored, under one tiling.
#pragma once

#include <optional>
#include <vector>

#include "cpu/patterns.hpp"
#include "cpu/tiling.hpp"

namespace tilery::detail::evaluator {

class Schedule {
 public:
  /// Once, once a row, or in the body of every pass that needs it.
  enum class Scope : uint8 { prologue, row, body };

  struct Entry {
    Form form = uniform;
    Scope scope = Scope::body;
    int pass = 0;  ///< The first in which it is known.
    int uses = 0;
  };

  /// What the body of a pass does about one step.
  struct Task {
    bool computes = false;
    std::optional<Match> match;  ///< The pattern that it is computed by, if any.
  };

  Schedule(const Program& program, const Tiling& tiling);

  const Entry& operator[](int step) const { return entries_[step]; }
  [[nodiscard]] int passes() const;

  /// Whether `pass` folds this step's operand into its state.
  [[nodiscard]] bool accumulates(int step, int pass) const;
  /// Whether the output waits for the end of its row.
  [[nodiscard]] bool is_stored_by_row(int output) const;
  [[nodiscard]] bool stores(int output, int pass) const;

  /// One for each step.
  [[nodiscard]] std::vector<Task> tasks(int pass, const Routines& routines) const;

 private:
  const Program& program_;
  const Tiling& tiling_;
  bool one_pass_;
  std::vector<Entry> entries_;
};

}  // namespace tilery::detail::evaluator
