// Row statistics that the reductions and the normalisations share. All keep `axes`, with extent 1.
#pragma once

#include "graph/terms.hpp"

namespace tilery::detail::graph {

inline Term length_of(const Term& x, const Dims& axes) {
  return length(row_length(x->shape, axes), x->type);
}

inline Term mean(const Term& x, const Dims& axes) {
  return reduce(Reduction::sum, x, axes) / length_of(x, axes);
}

/// The mean minimises this sum, so no gradient need pass through it.
inline Term squared_deviations(const Term& x, const Dims& axes) {
  const Term deviation = x - detached(mean(x, axes));
  return reduce(Reduction::sum, deviation * deviation, axes);
}

/// The pieces of a softmax. Taking off the row's maximum keeps every exponential at 1 or less. Any
/// other shift would give the same result, so it has no gradient.
struct Exponentials {
  Exponentials(const Term& x, const Dims& axes)
      : maximum(detached(reduce(Reduction::max, x, axes, -infinity))),
        shifted(x - maximum),
        each(exp(shifted)),
        total(reduce(Reduction::sum, each, axes)) {}

  Term maximum;
  Term shifted;
  Term each;
  Term total;
};

}  // namespace tilery::detail::graph
