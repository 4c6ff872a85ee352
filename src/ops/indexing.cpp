// Reading and writing at indices.
#include "families/scatter/scatter.hpp"
#include "families/sort/sort.hpp"
#include "graph/expr.hpp"
#include "graph/terms.hpp"
#include "graph/views.hpp"
#include "ops/indices.hpp"

namespace tilery::detail::graph {
namespace {

template <bool CountsFromEnd>
Term take(OperatorCall& call) {
  const int axis = call.axis(2);
  // A uint64 of 2^63 or more is read as a negative int64, but does not count from the end.
  const bool wraps = std::get<const Expr*>(call.arguments[1])->dtype() == DType::uint64;
  return lookup(call[0], checked_indices(call, axis, CountsFromEnd && !wraps), axis);
}

Term gather_elements(OperatorCall& call) {
  const int axis = call.axis(2);
  if (element_count(call[1]->shape) == 0) return zeros(call[1]->shape, call[0]->type);
  return reshape(gather(with_an_axis(call[0]), element_indices(call, axis), axis), call[1]->shape);
}

Term scatter_elements(OperatorCall& call) {
  const int axis = call.axis(3);
  if (element_count(call[1]->shape) == 0) return call[0];
  const Term x = with_an_axis(call[0]);
  const Term indices = element_indices(call, axis);
  const Term source = broadcast(call.stored(2), indices->shape);
  const auto flat = [](const Term& each) { return reshape(each, {element_count(each->shape)}); };
  const Term offsets = flat(flat_offsets(x->shape, indices, axis));
  const bool distinct = axis == x->shape.size() - 1 && are_sorted_positions(call[1]);
  return reshape(
      scatter(flat(x), flat(source), offsets, 0, {0, 0, element_count(x->shape)}, distinct),
      call[0]->shape);
}

Term index_copy(OperatorCall& call) {
  const int axis = call.axis(3);
  const Term x = with_an_axis(call[0]);
  const Term source = broadcast(call.stored(2), entries_shape(call, axis));
  // The kernel reads them as they were given, and checks them itself.
  const Term indices = with_an_axis(ExprParts::term(*std::get<const Expr*>(call.arguments[1])));
  const IndexRule rule = call.require_within(call[1], "indices", x->shape[axis]);
  return reshape(scatter(x, source, indices, axis, rule), call[0]->shape);
}

}  // namespace

Rows indexing_rows() {
  const Parameter indices{"indices", Role::indices};
  const Parameter source{"source", Role::filler, "", true};
  const Parameter axis{"axis", Role::axis, "0"};
  return {
      {"take",
       {{"table"}, indices, axis},
       typing::general,
       "index_select",
       0,
       "The table's entries along the axis at each index. Negative ones count from the end.",
       take<true>},
      {"index_select",
       {{"x"}, indices, axis},
       typing::general,
       "index_select",
       0,
       "As take, but a negative index is an error.",
       take<false>},
      {"gather",
       {{"x"}, indices, axis},
       typing::general,
       "gather",
       0,
       "For each index, the element of x at its place, but at that index along the axis.",
       gather_elements},
      {"index_copy",
       {{"x"}, indices, source, axis},
       typing::general,
       "index_copy",
       0,
       "x with source's entries along the axis at each index, the last of equal ones. With out=x, "
       "only those are written.",
       index_copy},
      {"scatter",
       {{"x"}, indices, source, axis},
       typing::general,
       "scatter",
       0,
       "x with each element of source where gather would read it, the last of several in row-major "
       "order.",
       scatter_elements},
  };
}

}  // namespace tilery::detail::graph
