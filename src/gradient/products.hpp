// The derivative of a matmul, which is two more matmuls.
#pragma once

#include <cstddef>

#include "graph/node.hpp"

namespace tilery::detail::graph {

/// The cotangent of one factor of `y` in the cotangent `g`, which is first rounded as a factor is.
Term matmul_vjp(const Term& y, std::size_t operand, const Term& g);

}  // namespace tilery::detail::graph
