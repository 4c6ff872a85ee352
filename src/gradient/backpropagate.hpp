// Reverse-mode differentiation of terms. What comes out is terms again, planned like any others.
#pragma once

#include <span>
#include <unordered_set>
#include <vector>

#include "graph/node.hpp"

namespace tilery::detail {

class Backpropagation {
 public:
  /// Of `results`, with respect to the input nodes `inputs`.
  Backpropagation(std::vector<Term> results, std::vector<Term> inputs);

  /// Whether a change of some input can move it.
  [[nodiscard]] bool varies(const Term& term) const;

  /// One for each input, given a cotangent for each result. An empty term on either side is one
  /// that nothing reaches, which unlike 0 never meets an infinite slope.
  [[nodiscard]] std::vector<Term> gradients(std::span<const Term> cotangents) const;

 private:
  [[nodiscard]] std::vector<Term> through_call(const Term& call,
                                               std::span<const Term> cotangents) const;

  std::vector<Term> results_;
  std::vector<Term> inputs_;
  std::unordered_set<const Node*> varying_;
  std::vector<Term> order_;  ///< What varies, but for the inputs, with operands before users.
};

}  // namespace tilery::detail
