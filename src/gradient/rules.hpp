// The table of derivatives. Each rule takes a node y and the cotangent g that has reached it, and
// gives the cotangent of one of y's operands. Where there is no derivative, it takes PyTorch's
// side.
#pragma once

#include <cstddef>

#include "graph/node.hpp"

namespace tilery::detail::graph {

Term pointwise_vjp(const Term& y, std::size_t operand, const Term& g);
Term reduction_vjp(const Term& y, const Term& g);
Term scan_vjp(const Term& y, const Term& g);

}  // namespace tilery::detail::graph
