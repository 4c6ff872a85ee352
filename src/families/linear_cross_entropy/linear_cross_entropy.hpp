// The family of a classifier's last product with its loss, which takes a strip of tokens at a time.
#pragma once

#include "graph/node.hpp"

namespace tilery::detail::graph {

struct LossOptions {
  double smoothing = 0;
  double softcap = 0;  ///< 0 for none.
};

/// Each token's loss, from x (tokens, K) and weight (classes, K) of one `storage`, and int64
/// labels. A negative label gives 0, and one past the classes NaN. Neither has a gradient.
Term token_losses(const Term& x, const Term& weight, const Term& labels,
                  const LossOptions& options);

}  // namespace tilery::detail::graph
