// Matches patterns against steps, trying both orders of each sum and product.

#include "cpu/patterns.hpp"

#include <algorithm>
#include <span>

namespace tilery::detail::evaluator {
namespace {

bool commutes(int term) {
  return term == static_cast<int>(Pointwise::add) || term == static_cast<int>(Pointwise::mul);
}

struct Attempt {
  const Program& program;
  const Pattern& pattern;
  const std::function<bool(int)>& may_absorb;
  unsigned swaps = 0;  ///< A bit for each commutative term, in order.
  int next = 0;
  std::array<int, most_operands> operands = {-1, -1, -1, -1, -1};

  bool covers(int id) {
    const bool is_root = next == 0;
    const int term = pattern.terms[next++];
    if (term < 0) {
      int& operand = operands[-1 - term];
      if (operand < 0) operand = id;
      return operand == id;
    }
    const Step& step = program.steps[id];
    if (step.kind != Step::Kind::pointwise || static_cast<int>(step.pointwise) != term)
      return false;
    if (!is_root && !may_absorb(id)) return false;
    int swap = 0;
    if (commutes(term)) {
      swap = static_cast<int>(swaps & 1);
      swaps >>= 1;
    }
    for (int k = 0; k < facts_of(step.pointwise).operands; ++k) {
      if (!covers(step.args[k ^ swap])) return false;
    }
    return true;
  }
};

}  // namespace

std::optional<Match> match_pattern(const Program& program, int root, const Routines& routines,
                                   const std::function<bool(int)>& may_absorb) {
  const Step& step = program.steps[root];
  if (step.kind != Step::Kind::pointwise || step.type != DType::float32) return std::nullopt;
  for (const Pattern& pattern : routines.patterns) {
    if (pattern.length == 0 || pattern.terms[0] != static_cast<int>(step.pointwise)) continue;
    const auto orders =
        1U << std::count_if(pattern.terms, pattern.terms + pattern.length, commutes);
    for (unsigned swaps = 0; swaps < orders; ++swaps) {
      Attempt attempt{program, pattern, may_absorb, swaps};
      if (!attempt.covers(root)) continue;
      return Match{&pattern, {attempt.operands.begin(), std::ranges::find(attempt.operands, -1)}};
    }
  }
  return std::nullopt;
}

int effort_of(const Pattern& pattern) {
  int effort = 2;
  for (const int term : std::span(pattern.terms, pattern.length)) {
    if (term >= 0) effort += facts_of(static_cast<Pointwise>(term)).operands == 1 ? 12 : 1;
  }
  return effort;
}

}  // namespace tilery::detail::evaluator
