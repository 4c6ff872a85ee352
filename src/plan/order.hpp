// Puts the nodes of a graph with calls in the order in which their kernels should run.
//
// The calls come in the order of the results that need them, and results in that of the longest
// chain of calls behind each. A weight's gradient is then made as soon as its cotangent is, and the
// cotangent can be freed. Every other node follows the latest call that it depends on, so all the
// work on one call's result lies together, where it can share kernels.
#pragma once

#include "graph/graph.hpp"

namespace tilery::detail {

Graph in_running_order(Graph graph);

}  // namespace tilery::detail
