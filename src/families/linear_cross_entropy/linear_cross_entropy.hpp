// The family of a classifier's last product with its loss, which takes a strip of tokens at a time.
#pragma once

#include <optional>

#include "graph/node.hpp"

namespace tilery::detail::graph {

struct LossOptions {
  double smoothing = 0;
  double softcap = 0;  ///< 0 for none.
};

/// x is (tokens, K) and the weight (classes, K), of one `storage`.
struct Classifier {
  Term x;
  Term weight;

  /// Each token's loss, from its int64 label. One that is not `counted` gives 0, and a label
  /// outside the classes NaN. Neither has a gradient.
  [[nodiscard]] Term losses(const Term& labels, const Term& counted,
                            const LossOptions& options) const;
  /// Their sum, or their mean over the counted tokens.
  [[nodiscard]] Term total(const Term& labels, const Term& counted, const LossOptions& options,
                           bool is_mean) const;
};

/// The classifier that made these logits, with its product, if they are so many that it would be
/// better never to hold them all.
std::optional<std::pair<Classifier, Term>> classifier_behind(const Term& logits);

}  // namespace tilery::detail::graph
