// The operators that order elements.
#include "families/scatter/scatter.hpp"
#include "graph/terms.hpp"
#include "graph/views.hpp"
#include "ops/operator.hpp"

namespace tilery::detail::graph {
namespace {

/// The values are looked up, so that the gradient goes to the positions that are returned.
template <Reduction Extreme>
Term running_extreme(OperatorCall& call) {
  const Term& x = call[0];
  const int axis = call.axis(1);
  if (element_count(x->shape) <= 1) {
    call.also(zeros(x->shape, DType::int64), DType::int64);
    return x;
  }
  const Term is_record = bit_or(equal(x, scan(Extreme, x, axis)), not_equal(x, x));
  const Term indices =
      scan(Reduction::max, select(is_record, positions_along(x->shape, axis), 0), axis);
  call.also(indices, DType::int64);
  return gather(x, indices, axis);
}

}  // namespace

Rows sorting_rows() {
  const Parameter x{"x"};
  return {
      with_results(2, {"cummax",
                       {x, {"axis", Role::axis}},
                       typing::general,
                       "cummax",
                       3,
                       "The greatest of each element and those before it, and its last position.",
                       running_extreme<Reduction::max>}),
      with_results(2, {"cummin",
                       {x, {"axis", Role::axis}},
                       typing::general,
                       "cummin",
                       3,
                       "The least of each element and those before it, and its last position.",
                       running_extreme<Reduction::min>}),
  };
}

}  // namespace tilery::detail::graph
