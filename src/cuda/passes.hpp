// Sorts a Program's steps into the passes that a schedule makes along the reduced axis.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "graph/promotion.hpp"
#include "plan/program.hpp"

namespace tilery::detail::emitter {

struct Passes {
  std::vector<std::vector<int>> reductions;  ///< The reduce steps of each pass, in order.
  int scan = -1;                             ///< The scan step, if there is one.
  std::vector<int> full_outputs;             ///< Positions in Program::outputs.
  std::vector<int> row_outputs;              ///< Those with one value for all the reduced axes.

  std::vector<int> summed_outputs;  ///< Those that are added over the rows.
  /// From a maximum to the sum of exp(x - maximum) that its pass finds too, and no other pass
  /// lists.
  std::map<int, int> totals;

  /// How many times the reduced axis is walked.
  [[nodiscard]] int count() const {
    return static_cast<int>(reductions.size()) + (full_outputs.empty() ? 0 : 1);
  }
};

/// With `online`, each sum of exponentials is rescaled as its maximum grows, which saves a pass
/// over memory. A tile in registers gains nothing by it.
Passes passes_of(const Program& program, bool online = true);

/// If a step is exp(x - max(x)), the step of that maximum, and otherwise -1.
int maximum_under(const Program& program, const Step& step);

/// Whether a step is a tile that the schedule hands to scalar functions, and not computed by them.
bool is_leaf(const Step& step);

/// The steps that `roots` need, in order, with nothing from behind a leaf or one of `kept`.
std::vector<int> needed_by(const Program& program, const std::vector<int>& roots,
                           const std::set<int>& kept = {});

/// The fewest of `candidates` to keep as tiles, so that no two passes compute the same candidate.
std::set<int> shared_steps(const Program& program, const Passes& passes,
                           const std::vector<bool>& candidates);

/// Whether a step multiplies floats along the row, and so keeps an exponent beside them.
inline bool is_scaled(const Step& step) {
  return (step.kind == Step::Kind::reduce || step.kind == Step::Kind::scan) &&
         step.reduction == Reduction::prod && graph::is_real(step.type);
}

inline bool is_search(const Step& step) {
  return step.kind == Step::Kind::reduce && step.reduction >= Reduction::argmax;
}

}  // namespace tilery::detail::emitter
