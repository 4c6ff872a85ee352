// Writes a Program's steps as the scalar functions that a schedule applies.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "cuda/parameters.hpp"
#include "plan/program.hpp"

namespace tilery::detail::emitter {

std::string comma_separated(const std::vector<std::string>& items);

/// One item as it is, and several as a Tuple.
std::string one_or_tuple(const std::vector<std::string>& items);

/// A bool is kept in memory as a byte.
std::string stored_type(DType dtype);

/// A tile that a scalar function takes an element of.
struct Leaf {
  std::string name;
  std::string type;

  friend bool operator==(const Leaf&, const Leaf&) = default;
};

class Arithmetic {
 public:
  /// `length` is the expression for the length of the reduced axis, and `index` a type that holds
  /// it.
  Arithmetic(const Program& program, Parameters& parameters, std::string length, std::string index)
      : program_(program),
        parameters_(parameters),
        length_(std::move(length)),
        index_(std::move(index)) {}

  static std::string value(int step) { return "v" + std::to_string(step); }

  /// The tiles that these steps read, in a fixed order.
  [[nodiscard]] std::vector<Leaf> leaves(const std::vector<int>& steps) const;
  [[nodiscard]] Leaf leaf(int step) const;
  [[nodiscard]] Leaf positions() const { return {"position", index_}; }

  /// Whether the step is inline assembly, which the compiler never merges across a branch.
  [[nodiscard]] bool is_assembly(int step) const;
  /// From now on the step is a leaf: a tile holds its values.
  void keep(int step) { kept_.insert(step); }
  [[nodiscard]] const std::set<int>& kept() const { return kept_; }

  /// Lines that read each number once, for the functions that are written after them. The compiler
  /// reads a parameter again after every branch, and then repeats all that it computes from it.
  [[nodiscard]] std::vector<std::string> hold_numbers();

  /// A lambda of `leaves` that computes `steps` and returns `results`.
  [[nodiscard]] std::string function(const std::vector<Leaf>& leaves, const std::vector<int>& steps,
                                     const std::vector<std::string>& results) const;

  /// The reducer of a reduce or scan step, and what is fed to it.
  [[nodiscard]] std::string reducer(int step) const;
  [[nodiscard]] std::string term(int step) const;
  /// The same for a maximum and its sum of exponentials, found together: see Passes::totals.
  [[nodiscard]] std::string online_reducer(int total) const;
  [[nodiscard]] std::string online_term(int row_max) const;
  /// What is stored for an output; the store converts it.
  [[nodiscard]] static std::string result(const Output& output);

 private:
  [[nodiscard]] std::string type(int step) const;
  [[nodiscard]] std::string expression(int step) const;

  const Program& program_;
  Parameters& parameters_;
  std::string length_;
  std::string index_;
  std::set<int> kept_;
  bool holds_numbers_ = false;
};

}  // namespace tilery::detail::emitter
