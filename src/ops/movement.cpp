// Copying, joining and looking up.
#include "graph/terms.hpp"
#include "graph/views.hpp"
#include "ops/operator.hpp"

namespace tilery::detail::graph {
namespace {

Term join_arrays(OperatorCall& call) {
  const std::size_t count = call.terms.size() - 1;
  return concat({call.terms.data(), count}, call.axis(count));
}

Term take(OperatorCall& call) {
  const int axis = call.axis(2);
  const std::int64_t extent = call[0]->shape.empty() ? 1 : call[0]->shape[axis];
  const Term& indices = call[1];
  call.require_within(indices, "indices", -extent, extent);
  const Term wrapped = select(less(indices, 0), indices + length(extent, DType::int64), indices);
  return lookup(call[0], wrapped, axis);
}

}  // namespace

Rows movement_rows() {
  return {
      {"copy",
       {{"x"}},
       typing::general,
       "clone",
       0,
       "A compact copy, or with out, x broadcast and converted into any view.",
       [](OperatorCall& call) { return call[0]; },
       true},
      {"concat",
       {{"arrays", Role::arrays}, {"axis", Role::axis}},
       typing::general,
       "cat",
       0,
       "The arrays end to end along the axis.",
       join_arrays},
      {"take",
       {{"table"}, {"indices", Role::indices}, {"axis", Role::axis, "0"}},
       typing::general,
       "index_select",
       0,
       "The table's entries along the axis at each index. Negative ones count from the end.",
       take},
  };
}

}  // namespace tilery::detail::graph
