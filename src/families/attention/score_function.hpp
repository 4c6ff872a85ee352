// ScoreFunction: a user's pointwise steps from attention's scores to its logits.
//
// It is cut out of an ordinary graph. Whatever its steps read but do not compute is a capture,
// which the call takes as an operand: a number, or an array that broadcasts to the scores.
#pragma once

#include <span>
#include <vector>

#include "graph/node.hpp"
#include "plan/program.hpp"

namespace tilery::detail {

class ScoreFunction {
 public:
  ScoreFunction() = default;
  /// The steps from `scores` to each of `results`. Their captures are appended to `captures`.
  ScoreFunction(const Term& scores, std::span<const Term> results, std::vector<Term>& captures);
  /// From what `append_to` wrote.
  explicit ScoreFunction(std::span<const std::int64_t> attributes);

  explicit operator bool() const { return !results_.empty(); }
  void append_to(Attributes& attributes) const;

  /// Its first result as a graph again.
  [[nodiscard]] Term logits(const Term& scores, std::span<const Term> captures) const;
  /// Has the derivative as a second result, and captures of its own in the place of `captures`.
  [[nodiscard]] ScoreFunction with_slope(const Term& scores, std::vector<Term>& captures) const;

  /// Step 0 is the score, and output i is result i, with no array yet. `arrays` and the slots of
  /// `numbers` are the captures of each kind, in order.
  [[nodiscard]] Region region(std::span<const StridedArray> arrays,
                              std::span<const int> numbers) const;

 private:
  /// Of a node. A capture's kind is `input` or `scalar`, and the score's is `call`.
  struct Instruction {
    Operation::Kind kind;
    DType type;
    DType storage;
    Pointwise pointwise;
    std::array<int, 3> operands;
    Number value;
  };
  class Cutter;

  std::vector<Instruction> instructions_;
  std::vector<int> results_;
};

}  // namespace tilery::detail
