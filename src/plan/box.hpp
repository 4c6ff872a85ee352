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

/// The arrays that its contraction reads, if it has one.
std::vector<Factor> factors_of(const Program& program);

/// Its contraction's kind and all that is no factor, as numbers that tell programs apart.
/// They are in the keys of tuning files, so their order must not change.
Dims options_of(const Program& program);

}  // namespace tilery::detail
