// Puts a program that starts from a contraction into the box that back ends are promised.
#pragma once

#include <vector>

#include "graph/index_map.hpp"
#include "plan/program.hpp"

namespace tilery::detail {

/// On entry each operand has one `kept` stride for each of `extents`, which `map` takes one to one
/// and forwards onto the contraction's node, and the factors have their nodes' shapes. False if the
/// steps cannot be its epilogue, or would leave a matmul only narrow tiles.
bool arrange_box(Program& program, const Dims& extents, const IndexMap& map);

}  // namespace tilery::detail
