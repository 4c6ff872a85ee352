// Reductions and scans.
#include <algorithm>
#include <cmath>

#include <tilery/operators/table.hpp>

#include "graph/views.hpp"
#include "ops/operator.hpp"
#include "ops/statistics.hpp"

namespace tilery::detail::graph {
namespace {

/// As in PyTorch, an empty list means every axis, except to `all` and `any`.
Dims reduced_axes(const OperatorCall& call) {
  const int rank = call[0]->shape.size();
  const auto* listed = std::get_if<const Dims*>(&call.arguments[1]);
  if (listed != nullptr && (!(*listed)->empty() || call.name == "all" || call.name == "any")) {
    const Dims axes = checked_axes(**listed, rank);
    return rank == 0 ? Dims() : axes;
  }
  return every_axis(rank);
}

/// A whole reduction, from its graph with the axes kept.
template <Term (*Body)(const OperatorCall& call, const Term& x, const Dims& axes)>
Term reduction(OperatorCall& call) {
  const Dims axes = reduced_axes(call);
  Term result = Body(call, call[0], axes);
  if (call.fixed(2).integer() != 0) return result;
  Dims shape;
  for (int axis = 0; axis < result->shape.size(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) shape.push_back(result->shape[axis]);
  }
  return reshape(result, shape);
}

Term log_sum_exp(const Term& x, const Dims& axes) {
  const Exponentials row(x, axes);
  return select(equal(abs(row.maximum), infinity), row.maximum, log(row.total) + row.maximum);
}

Term variance(const OperatorCall& call, const Term& x, const Dims& axes) {
  return squared_deviations(x, axes) / clamp_min(length_of(x, axes) - call[3], 0);
}

/// A root is infinitely steep at 0, where PyTorch takes the subgradient 0.
Term flat_at_zero(const Term& x) { return gated(x, not_equal(x, 0)); }

Term standard_deviation(const OperatorCall& call, const Term& x, const Dims& axes) {
  return sqrt(flat_at_zero(variance(call, x, axes)));
}

Term vector_norm(const OperatorCall& call, const Term& x, const Dims& axes) {
  const double order = call.fixed(3).real();
  const auto total = [&](const Term& each) { return reduce(Reduction::sum, each, axes); };
  if (order == 0) return convert(total(cast(not_equal(x, 0), DType::int64)), x->type);
  if (std::isinf(order)) return reduce(order > 0 ? Reduction::max : Reduction::min, abs(x), axes);
  if (order == 1 || row_length(x->shape, axes) == 1) return total(abs(x));
  if (order == 2) return sqrt(flat_at_zero(total(x * x)));
  const Term exponent = convert(literal(order), x->type);
  return pow(flat_at_zero(total(pow(abs(flat_at_zero(x)), exponent))), 1 / exponent);
}

#define TILERY_ROW(name, rule, torch, flops, graph, summary) \
  Term name##_of(const OperatorCall& /*call*/, const Term& x, const Dims& axes) { return graph; }
TILERY_DETAIL_REDUCTIONS(TILERY_ROW)
#undef TILERY_ROW

}  // namespace

Rows reduction_rows() {
  const Parameter x{"x"};
  const Parameter axes{"axis", Role::axes, "None"};
  const Parameter keepdims{"keepdims", Role::flag, "False"};
  const Parameter correction{"correction", Role::number, "0"};
  const Parameter axis{"axis", Role::axis};
  Rows rows = {
      {"var",
       {x, axes, keepdims, correction},
       typing::floats,
       "var",
       4,
       "The variance: squared deviations from the mean, over their count less the correction.",
       reduction<variance>},
      {"std",
       {x, axes, keepdims, correction},
       typing::floats,
       "std",
       4,
       "The square root of var.",
       reduction<standard_deviation>},
      {"vector_norm",
       {x, axes, keepdims, {"ord", Role::order, "2"}},
       typing::floats,
       "linalg.vector_norm",
       2,
       "sum(abs(x) ** ord) ** (1 / ord), with the usual cases for 0 and infinity.",
       reduction<vector_norm>},
      {"cumsum",
       {x, axis},
       typing::summing,
       "cumsum",
       1,
       "The sum of each element and those before it.",
       [](OperatorCall& call) { return scan(Reduction::sum, call[0], call.axis(1)); }},
      {"cumprod",
       {x, axis},
       typing::summing,
       "cumprod",
       1,
       "The product of each element and those before it.",
       [](OperatorCall& call) { return scan(Reduction::prod, call[0], call.axis(1)); }},
  };
#define TILERY_ROW(name, rule, torch, flops, graph, summary) \
  {#name, {x, axes, keepdims}, typing::rule, torch, flops, summary, reduction<name##_of>},
  rows.insert(rows.begin(), {TILERY_DETAIL_REDUCTIONS(TILERY_ROW)});
#undef TILERY_ROW
  return rows;
}

}  // namespace tilery::detail::graph
