// Writing a rearranged value is writing its operands to rearranged places, which needs no kernel.
#pragma once

#include <vector>

#include "graph/graph.hpp"
#include "graph/strided_array.hpp"

namespace tilery::detail {

/// Where each operand of `node` must go for it to lie at `to`. Empty if no places do that.
std::vector<StridedArray> forwarded(const Graph& graph, int node, StridedArray to);

}  // namespace tilery::detail
