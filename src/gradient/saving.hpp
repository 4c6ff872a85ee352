// Decides what a backward pass reads of the forward one. It computes everything else again.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "graph/graph.hpp"

namespace tilery::detail {

/// Each list holds nodes of the graph.
struct Saving {
  std::vector<int> leaves;   ///< Array and number arguments, and cotangents.
  std::vector<int> results;  ///< Only those that their dtype holds exactly.
  /// Results of calls, reductions, and what was worked out from nothing larger than reductions.
  std::vector<int> statistics;
};

/// The graph's outputs are results of these dtypes, and then gradients. With `leaves_only`, the
/// forward pass is to save nothing of its own.
Saving choose_saving(const Graph& graph, std::span<const DType> result_dtypes, bool leaves_only);

/// A term for each node: what `replacement` gives for it, or if that is empty, a copy.
std::vector<Term> rebuilt(const Graph& graph, const std::function<Term(int node)>& replacement);

}  // namespace tilery::detail
