// Shares out the fetching of the next tile.
#pragma once

#include <span>

#include "cpu/assembler.hpp"

namespace tilery::detail::evaluator {

/// The statements on held rows take turns in cache, and would leave the bus idle. So each fetches
/// some of the next tile's inputs and outputs, in proportion to its effort.
void plan_prefetches(const Tiling& tiling, std::span<const Register> registers,
                     std::span<Statement> statements);

}  // namespace tilery::detail::evaluator
