// Puts a program's axes in the order and number that back ends are promised.
#pragma once

#include <bitset>

#include <tilery/dims.hpp>

#include "plan/program.hpp"

namespace tilery::detail {

/// On entry each operand has one `kept` stride for each of `extents`. Drops axes of extent 1, parts
/// the kept from the swept, sorts both by memory order and merges neighbours. If `ordered`, the
/// swept axes are not sorted.
void arrange_axes(Program& program, const Dims& extents, std::bitset<max_rank> swept, bool ordered);

}  // namespace tilery::detail
