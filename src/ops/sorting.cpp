// The operators that order elements.
#include "families/scatter/scatter.hpp"
#include "families/sort/sort.hpp"
#include "graph/terms.hpp"
#include "graph/views.hpp"
#include "ops/operands.hpp"
#include "ops/search.hpp"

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

std::int64_t extent_along(const Term& x, int axis) { return x->shape.empty() ? 1 : x->shape[axis]; }

std::array<Term, 2> whole_sort(const OperatorCall& call) {
  const int axis = call.axis(1);
  return sorted(operand(call, 0), axis, extent_along(call[0], axis), flag(call, 2));
}

Term with_indices(OperatorCall& call, const std::array<Term, 2>& both) {
  call.also(both[1], DType::int64);
  return both[0];
}

Term argsort(OperatorCall& call) { return whole_sort(call)[1]; }

Term topk(OperatorCall& call) {
  const int axis = call.axis(2);
  const std::int64_t count = call.fixed(1).integer();
  const std::int64_t extent = extent_along(call[0], axis);
  if (count < 0 || count > extent)
    throw_error(Error::Kind::value, "k must be from 0 to ", extent, ", got ", count);
  return with_indices(call, sorted(operand(call, 0), axis, count, flag(call, 3)));
}

Term searchsorted(OperatorCall& call) {
  const Dims& rows = call[0]->shape;
  const Dims& values = call[1]->shape;
  const bool fits =
      rows.size() == 1 || (!rows.empty() && rows.size() == values.size() &&
                           with_extent(rows, rows.size() - 1, values.back()) == values);
  if (!fits) {
    throw_error(Error::Kind::value, "x must be a vector, or have the shape of values but for its ",
                "last axis, got ", rows, " and ", values);
  }
  return count_before(call[0], call[1], flag(call, 2));
}

}  // namespace

Rows sorting_rows() {
  const Parameter x{"x"};
  const Parameter axis{"axis", Role::axis, "-1"};
  const Parameter descending{"descending", Role::flag, "False"};
  return {
      with_results(2,
                   {"sort",
                    {x, axis, descending},
                    typing::general,
                    "sort",
                    10,
                    "The elements in order along the axis, and the positions that they came from.",
                    [](OperatorCall& call) { return with_indices(call, whole_sort(call)); }}),
      {"argsort",
       {x, axis, descending},
       typing::indexing,
       "argsort",
       10,
       "The positions that sort gives.",
       argsort},
      with_results(2, {"topk",
                       {x, {"k", Role::axis}, axis, {"largest", Role::flag, "True"}},
                       typing::general,
                       "topk",
                       4,
                       "The k greatest elements along the axis, in order, and their positions.",
                       topk}),
      {"searchsorted",
       {x, {"values", Role::operand}, {"right", Role::flag, "False"}},
       {.reads = Typing::Reads::comparands, .result = DType::int64},
       "searchsorted",
       10,
       "The first place, or the last, where each value could go in the sorted last axis of x.",
       searchsorted},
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
