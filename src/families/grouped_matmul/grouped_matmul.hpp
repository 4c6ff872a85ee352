// The grouped matmul family: products whose rows, or whose K, are cut into groups on the device.
#pragma once

#include "graph/node.hpp"

namespace tilery::detail::graph {

/// (rows, K) by (groups, K, N), both of one `storage`. Group g ends at row ends[g].
Term grouped_rows(const Term& x, const Term& weights, const Term& ends);

/// (groups, M, N) from (M, K) and (K, N). Group g sums the part of K that ends at ends[g].
Term grouped_depth(const Term& a, const Term& b, const Term& ends);

}  // namespace tilery::detail::graph
