// The activations that take more than x.
#include <numbers>

#include "graph/promotion.hpp"
#include "graph/terms.hpp"
#include "ops/operator.hpp"

namespace tilery::detail::graph {
namespace {

Term gelu_of(OperatorCall& call) {
  const Term& x = call[0];
  if (call.choice(1, {"none", "tanh"}) == 0) return gelu(x);
  // (1 + tanh(u)) / 2 is sigmoid(2u), which is cheaper and does not cancel for negative u.
  constexpr double scale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x * sigmoid(x * (scale + (scale * 0.044715) * (x * x)));
}

Term softplus(OperatorCall& call) {
  const Term scaled = call[0] * call[1];
  const Term linear = less(call[2], scaled);
  return select(linear, call[0], log1p(exp(gated(scaled, equal(linear, 0)))) * (1 / call[1]));
}

/// Unlike clamp, it has no slope at its bounds.
Term hardtanh(OperatorCall& call) {
  const Term inside = gated(call[0], bit_and(less(call[1], call[0]), less(call[0], call[2])));
  return clamp_max(clamp_min(inside, call[1]), call[2]);
}

}  // namespace

Rows activation_rows() {
  const Parameter x{"x"};
  return {
      {"bias_relu",
       {x, {"bias", Role::operand}},
       typing::numeric,
       "",
       2,
       "relu(x + bias).",
       [](OperatorCall& call) {
         const Term sum = call[0] + call[1];
         return clamp_min(is_real(call.dtype) ? sum : cast(sum, call.dtype), 0);
       }},
      {"leaky_relu",
       {x, {"negative_slope", Role::number, "0.01"}},
       typing::floats,
       "nn.functional.leaky_relu",
       2,
       "x where it is positive, and x * negative_slope elsewhere.",
       [](OperatorCall& call) { return select(less(0, call[0]), call[0], call[0] * call[1]); }},
      {"elu",
       {x, {"alpha", Role::number, "1.0"}},
       typing::floats,
       "nn.functional.elu",
       3,
       "x where it is positive, and alpha * expm1(x) elsewhere.",
       [](OperatorCall& call) {
         const Term low = less_equal(call[0], 0);
         return select(low, call[1] * expm1(gated(call[0], low)), call[0]);
       }},
      {"gelu",
       {x, {"approximate", Role::choice, "\"none\""}},
       typing::floats,
       "nn.functional.gelu",
       5,
       "x times the normal distribution function, or with \"tanh\" its usual approximation.",
       gelu_of},
      {"softplus",
       {x, {"beta", Role::number, "1.0"}, {"threshold", Role::number, "20.0"}},
       typing::floats,
       "nn.functional.softplus",
       5,
       "log1p(exp(beta * x)) / beta, or x where beta * x passes the threshold.",
       softplus},
      {"hardtanh",
       {x, {"min_val", Role::number, "-1.0", true}, {"max_val", Role::number, "1.0", true}},
       typing::numeric,
       "nn.functional.hardtanh",
       2,
       "Clamps x, in its own dtype.",
       hardtanh},
  };
}

}  // namespace tilery::detail::graph
