// The table of derivatives. Each rule takes a node y and the cotangent g that has reached it, and
// gives the share of one of y's operands. Where there is no derivative, it takes PyTorch's side.
#pragma once

#include <cstddef>

#include "graph/node.hpp"

namespace tilery::detail::graph {

Term pointwise_share(const Term& y, std::size_t operand, const Term& g);
Term reduction_share(const Term& y, const Term& g);
Term scan_share(const Term& y, const Term& g);
/// That of the table.
Term lookup_share(const Term& y, const Term& g);

}  // namespace tilery::detail::graph
