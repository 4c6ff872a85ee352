// Recording: what a Python function did to its arrays, as a Function that needs no Python to trace.
//
// Each step is a tuple that gives one value, and names earlier values by their positions:
//
//   ("array", 0)  ("number", 1)  ("add", 0, 1)  ("sum", 2, (0,), False)  ("reshape", 3, (2, 2))
#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <variant>
#include <vector>

#include "ops/operator.hpp"

namespace tilery::python {

namespace nb = nanobind;

class RecordedStep {
 public:
  explicit RecordedStep(nb::handle step);

  /// The argument that it stands for, or -1.
  [[nodiscard]] int slot() const { return slot_; }
  /// Whether it is "contiguous", or reads one of the values that are marked.
  [[nodiscard]] bool is_row_major(const std::vector<bool>& marked) const;
  /// Of a step that has no slot.
  [[nodiscard]] Expr evaluate(std::span<const Expr> values) const;

 private:
  using Field = std::variant<std::monostate, std::size_t, detail::Fixed, Dims, std::string>;

  [[nodiscard]] Expr rearrange(std::span<const Expr> values) const;

  std::string name_;
  const detail::Operator* operator_ = nullptr;
  int slot_ = -1;
  std::vector<Field> fields_;
};

class Recording final : public detail::Function {
 public:
  /// `names` has an entry for each argument, used or not.
  Recording(std::string name, std::vector<std::string> names, nb::handle steps,
            std::vector<std::size_t> results);

  [[nodiscard]] std::vector<Expr> trace(std::span<const detail::Argument> arguments) const override;
  [[nodiscard]] std::string argument_name(std::size_t index, std::size_t /*count*/) const override {
    return names_.at(index);
  }
  [[nodiscard]] bool is_row_major(std::size_t result) const override {
    return result < results_.size() && row_major_.at(results_[result]);
  }

 private:
  std::vector<std::string> names_;
  std::vector<RecordedStep> steps_;
  std::vector<std::size_t> results_;
  std::vector<bool> row_major_;  ///< For each step.
};

/// A Python float, int or bool, of exactly that type.
std::optional<Scalar> plain_number(nb::handle object);

/// The leaf for a number, or for an array that is given as its shape and the name of its dtype.
Expr leaf_of(nb::handle description, std::int64_t trace, int slot);

}  // namespace tilery::python
