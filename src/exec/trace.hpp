// Traces a function on a call's arguments, and checks the call against what comes out.
#pragma once

#include <vector>

#include "exec/caller.hpp"
#include "exec/replacement.hpp"
#include "graph/function.hpp"
#include "graph/graph.hpp"

namespace tilery::detail {

struct TracedCall {
  Device device;
  std::vector<StridedArray>
      arguments;  ///< One for each, though only those of tensors mean anything.
  std::vector<StridedArray>
      outputs;                 ///< With strides only where they are not the planner's choice.
  std::vector<bool> is_array;  ///< For each argument.
  std::vector<std::shared_ptr<const Family>> families;  ///< Of the user's kernels that it calls.
  Graph::Options options;
  Graph graph;
};

TracedCall trace_call(const Function& function, std::span<const Argument> arguments,
                      std::span<const Tensor> outs, const Replacements& kernels);

}  // namespace tilery::detail
