// Arithmetic, comparisons, selection and conversion.
#include <tilery/operators/table.hpp>

#include "graph/promotion.hpp"
#include "graph/terms.hpp"
#include "ops/operator.hpp"
#include "runtime/message.hpp"

namespace tilery::detail::graph {
namespace {

/// With e = exp(x), this is n / (n + 2) for n = e (e + 2), which has reached 1 by x = 20.
Term tanh_of_softplus(const Term& x) {
  const Term e = exp(clamp_max(x, 20));
  const Term n = e * (e + 2);
  return n / (n + 2);
}

Term ramp(const Term& x) { return clamp_max(clamp_min(x + 3, 0), 6) * (1.0 / 6); }

Term power(OperatorCall& call, const Term& x, const Term& y) {
  if (const Term exponent = call.number(1); exponent && !is_real(call.dtype)) {
    call.require(exponent, [](Scalar value) {
      if (value.integer() >= 0) return;
      throw_error(Error::Kind::value, "pow: an integer's power must not be negative, got ",
                  value.integer());
    });
  }
  return pow(x, y);
}

Term clamp(OperatorCall& call) {
  if (!call[1] && !call[2])
    throw_error(Error::Kind::value, "min or max must be given, got neither");
  const Term raised = call[1] ? clamp_min(call[0], call[1]) : call[0];
  return call[2] ? clamp_max(raised, call[2]) : raised;
}

/// From the nearer end, so that both ends come out exactly.
Term lerp(OperatorCall& call) {
  const Term span = call[1] - call[0];
  const Term near_start = less(abs(call[2]), 0.5);
  return select(near_start, call[0], call[1]) + select(near_start, call[2], call[2] - 1) * span;
}

Term nan_to_num(OperatorCall& call) {
  const Term& x = call[0];
  if (!is_real(call.dtype)) return x;
  // Clamping also catches an unrounded float8 that would only become infinite when stored.
  const double highest = finite_range(call.dtype).highest.real();
  Term result = clamp_max(clamp_min(x, -highest), highest);
  if (call[2]) result = select(equal(x, infinity), call[2], result);
  if (call[3]) result = select(equal(x, -infinity), call[3], result);
  return select(equal(x, x), result, call[1]);
}

Term astype(OperatorCall& call) {
  call.dtype = parse_dtype(std::get<std::string_view>(call.arguments[1]));
  return cast(call[0], call.dtype);
}

Term reinterpreted(OperatorCall& call) {
  const DType from = call.dtype;
  call.dtype = parse_dtype(std::get<std::string_view>(call.arguments[1]));
  if (size_of(from) != size_of(call.dtype) || from == DType::boolean ||
      call.dtype == DType::boolean) {
    throw_error(Error::Kind::type, "both dtypes must have one size, and neither be bool, got ",
                from, " and ", call.dtype);
  }
  return bitcast(call[0], from, call.dtype);
}

/// A narrow dtype's whole product fits its compute type, or wraps only above the bits that count.
Term high_half(DType dtype, const Term& x, const Term& y) {
  return dtype == x->type ? multiply_high(x, y) : shift_right(x * y, 8 * size_of(dtype));
}

Parameter bound(std::string_view name, std::string_view fallback = {}) {
  return {name, Role::operand, fallback, true};
}

}  // namespace

Rows pointwise_rows() {
  const Parameter array{"x"};
  const Parameter left{"x", Role::operand};
  const Parameter right{"y", Role::operand};
  Rows rows;
  const auto row = [&rows](OperatorRow definition) { rows.push_back(std::move(definition)); };

#define TILERY_ROW(name, rule, torch, flops, graph, summary)                         \
  row({#name, {array}, typing::rule, torch, flops, summary, [](OperatorCall& call) { \
         const Term& x = call[0];                                                    \
         [[maybe_unused]] const bool real = is_real(call.dtype);                     \
         return graph;                                                               \
       }});
  TILERY_DETAIL_UNARY_OPERATORS(TILERY_ROW)
#undef TILERY_ROW

#define TILERY_ROW(name, rule, torch, flops, graph, summary)                               \
  row({#name, {left, right}, typing::rule, torch, flops, summary, [](OperatorCall& call) { \
         const Term& x = call[0];                                                          \
         const Term& y = call[1];                                                          \
         return graph;                                                                     \
       }});
  TILERY_DETAIL_BINARY_OPERATORS(TILERY_ROW)
#undef TILERY_ROW

  row({"where",
       {{"condition", Role::mask}, left, right},
       typing::selecting,
       "where",
       1,
       "x where the condition holds, and y elsewhere.",
       [](OperatorCall& call) { return select(call[0], call[1], call[2]); }});
  row({"masked_fill",
       {array, {"mask", Role::mask}, {"value", Role::filler, "", true}},
       typing::general,
       "masked_fill",
       1,
       "value where the mask holds, and x elsewhere, in x's dtype.",
       [](OperatorCall& call) { return select(call[1], call[2], call[0]); }});
  row({"lerp",
       {left, {"end", Role::operand}, {"weight", Role::operand}},
       typing::floats,
       "lerp",
       3,
       "x + weight * (end - x).",
       lerp});
  row({"clamp",
       {array, bound("min", "None"), bound("max", "None")},
       typing::general,
       "clamp",
       2,
       "Raises x to min, then lowers it to max. Either may be left out.",
       clamp});
  row({"clamp_min",
       {array, bound("min")},
       typing::general,
       "clamp_min",
       1,
       "Raises x to min.",
       [](OperatorCall& call) { return clamp_min(call[0], call[1]); }});
  row({"clamp_max",
       {array, bound("max")},
       typing::general,
       "clamp_max",
       1,
       "Lowers x to max.",
       [](OperatorCall& call) { return clamp_max(call[0], call[1]); }});
  row({"nan_to_num",
       {array,
        {"nan", Role::number, "0.0"},
        {"posinf", Role::number, "None"},
        {"neginf", Role::number, "None"}},
       typing::general,
       "nan_to_num",
       3,
       "Replaces NaN and the infinities; those by default with the dtype's extremes.",
       nan_to_num});
  row({"astype",
       {array, {"dtype", Role::dtype}},
       typing::general,
       "Tensor.to",
       0,
       "Converts to a dtype.",
       astype});
  row({"bitcast",
       {array, {"dtype", Role::dtype}},
       typing::general,
       "",
       0,
       "The same bits, read as another dtype of that size.",
       reinterpreted});
  return rows;
}

}  // namespace tilery::detail::graph
