// Finds the precompiled pattern that covers a step together with those that feed it.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "cpu/routines.hpp"
#include "plan/program.hpp"

namespace tilery::detail::evaluator {

struct Match {
  const Pattern* pattern = nullptr;
  std::vector<int> operands;  ///< Steps.
};

/// The longest pattern that computes step `root` and passes only through steps that `may_absorb`.
std::optional<Match> match_pattern(const Program& program, int root, const Routines& routines,
                                   const std::function<bool(int)>& may_absorb);

/// Roughly its instructions a vector.
int effort_of(const Pattern& pattern);

}  // namespace tilery::detail::evaluator
