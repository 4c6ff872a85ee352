// Traces a function on a call's arguments, and checks the call against what comes out.
#pragma once

#include <vector>

#include "exec/caller.hpp"
#include "graph/graph.hpp"
#include "ops/function.hpp"

namespace tilery::detail {

struct TracedCall {
  Device device;
  std::vector<ArrayType> arguments;  ///< One for each, though only those of tensors mean anything.
  std::vector<ArrayType> outputs;    ///< With strides only where they are not the planner's choice.
  Graph graph;
};

TracedCall trace_call(const Function& function, std::span<const Argument> arguments,
                      std::span<const Tensor> outs, const Graph::Names& replaced);

}  // namespace tilery::detail
