// The products: the rules for their shapes and dtypes.
#include <algorithm>
#include <cmath>

#include "families/grouped_matmul/grouped_matmul.hpp"
#include "families/linear_cross_entropy/linear_cross_entropy.hpp"
#include "families/matmul/matmul.hpp"
#include "families/quantized/quantized.hpp"
#include "graph/expr.hpp"
#include "graph/promotion.hpp"
#include "graph/terms.hpp"
#include "graph/views.hpp"
#include "ops/operands.hpp"

namespace tilery::detail::graph {
namespace {

/// By NumPy's rules: a vector is a matrix of one row on the left, and of one column on the right.
Term product(const OperatorCall& call, const Term& a, const Term& b, bool tf32) {
  const Term left = a->shape.size() == 1 ? reshape(a, {1, a->shape[0]}) : a;
  const Term right = b->shape.size() == 1 ? reshape(b, {b->shape[0], 1}) : b;
  for (int back = 3; back <= std::min(left->shape.size(), right->shape.size()); ++back) {
    const std::int64_t own = *(left->shape.end() - back);
    const std::int64_t other = *(right->shape.end() - back);
    require(own == other || own == 1 || other == 1, call, 0, 1,
            "the axes before the last two must broadcast together");
  }
  const Term result = matmul(left, right, tf32);
  Dims shape = std::span(result->shape.begin(), result->shape.end() - 2);
  if (a->shape.size() > 1) shape.push_back(*(result->shape.end() - 2));
  if (b->shape.size() > 1) shape.push_back(result->shape.back());
  return reshape(result, shape);
}

Term matmul_graph(OperatorCall& call) {
  require_one_dtype(call, 2);
  const Dims& a = call[0]->shape;
  const Dims& b = call[1]->shape;
  require(!a.empty() && !b.empty(), call, 0, 1, "the ranks must be 1 or more");
  require(a.back() == b[std::max(b.size() - 2, 0)], call, 0, 1,
          "a must have as many columns as b has rows");
  return product(call, operand(call, 0), operand(call, 1), flag(call, 2));
}

/// What a weight was made of, if `dequantize` made it.
std::optional<QuantizedWeight> quantized_behind(const Term& weight) {
  if (!weight->application || weight->application->name != "dequantize") return std::nullopt;
  const std::vector<Term>& given = weight->operands;
  return QuantizedWeight{given[1], given[2], given.size() > 3 ? given[3] : Term()};
}

Term linear_graph(OperatorCall& call) {
  require_one_dtype(call, 3);
  const Dims& x = call[0]->shape;
  const Dims& weight = call[1]->shape;
  require(!x.empty() && (weight.size() == 1 || weight.size() == 2) && x.back() == weight.back(),
          call, 0, 1, "x must be (..., in), and weight (out, in) or (in,)");
  const Term right = weight.size() == 2 ? transposed(operand(call, 1)) : operand(call, 1);
  const std::optional<QuantizedWeight> quantized = quantized_behind(call[1]);
  const Term result = quantized ? quantized_product(operand(call, 0), *quantized)
                                : product(call, operand(call, 0), right, flag(call, 3));
  if (!call[2]) return result;
  const Dims& bias = call[2]->shape;
  require(bias.empty() || bias == Dims(std::span(weight.begin(), weight.end() - 1)), call, 1, 2,
          "bias must have one element for each row of weight, or rank 0");
  return result + call[2];
}

Term grouped_matmul_graph(OperatorCall& call) {
  require_one_dtype(call, 2);
  const Dims& x = call[0]->shape;
  const Dims& weights = call[1]->shape;
  require(
      x.size() == 2 && (weights.size() == 2 || weights.size() == 3) && x[1] == weights.end()[-2],
      call, 0, 1, "x must be (rows, K), and weights (groups, K, N) or (K, N)");
  const Expr& given_ends = given(call, 2);
  require(given_ends.rank() == 1 && (weights.size() == 2 || given_ends.shape()[0] == weights[0]),
          call, 1, 2, "ends must have one element for each group");
  const Term ends = cast(ExprParts::term(given_ends), compute_type(given_ends.dtype()));
  return (weights.size() == 3 ? grouped_rows : grouped_depth)(operand(call, 0), operand(call, 1),
                                                              ends);
}

LossOptions loss_options(const OperatorCall& call) {
  const LossOptions options{call.fixed(5).real(), call.has(6) ? call.fixed(6).real() : 0};
  if (std::isnan(options.smoothing) || options.smoothing < 0 || options.smoothing > 1)
    throw_error(Error::Kind::value, "label_smoothing must lie in [0, 1], got ",
                to_string(call.fixed(5)));
  if (call.has(6) && !(options.softcap > 0 && std::isfinite(options.softcap)))
    throw_error(Error::Kind::value, "softcap must be positive and finite, got ",
                to_string(call.fixed(6)));
  return options;
}

Term linear_cross_entropy_graph(OperatorCall& call) {
  require_one_dtype(call, 2);
  const int reduction = call.choice(4, {"none", "sum", "mean"});
  const Dims& x = call[0]->shape;
  const Dims& weight = call[1]->shape;
  require(!x.empty() && weight.size() == 2 && x.back() == weight[1], call, 0, 1,
          "x must be (..., in), and weight (classes, in)");
  const Dims& batch = call[2]->shape;
  require(batch == Dims(std::span(x.begin(), x.end() - 1)), call, 0, 2,
          "target must have one element for each row of x");
  const std::int64_t tokens = element_count(batch);
  const Term target = reshape(call[2], {tokens});
  const Term counted = not_equal(target, call[3]);
  const Term used = select(counted, target, 0);
  const Term label = checked(used, call.require_within(used, "target", weight[0]));
  const Classifier classifier{reshape(operand(call, 0), {tokens, weight[1]}), operand(call, 1)};
  return reduction == 0 ? reshape(classifier.losses(label, counted, loss_options(call)), batch)
                        : classifier.total(label, counted, loss_options(call), reduction == 2);
}

}  // namespace

Rows matrix_rows() {
  const Parameter weight{"weight", Role::follower};
  const Parameter bias{"bias", Role::follower, "None"};
  const Parameter tf32{"tf32", Role::flag, "False"};
  return {
      {"matmul",
       {{"a"}, {"b", Role::follower}, tf32},
       typing::floats,
       "matmul",
       2,
       "The matrix product over the last two axes. The others broadcast, and either may be a "
       "vector.",
       matmul_graph},
      {"linear",
       {{"x"}, weight, bias, tf32},
       typing::floats,
       "nn.functional.linear",
       2,
       "x @ weight.T + bias.",
       linear_graph},
      {"grouped_matmul",
       {{"x"}, {"weights", Role::follower}, {"ends", Role::indices}},
       typing::wide_floats,
       "",
       2,
       "Multiplies the rows of x from ends[g - 1] to before ends[g] by weights[g]. With one matrix "
       "of weights the groups cut K, and each has a result.",
       grouped_matmul_graph},
      {"linear_cross_entropy",
       {{"x"},
        weight,
        {"target", Role::indices},
        {"ignore_index", Role::index, "-100"},
        {"reduction", Role::choice, "\"mean\""},
        {"label_smoothing", Role::order, "0.0"},
        {"softcap", Role::order, "None"}},
       typing::wide_floats,
       "",
       2,
       "cross_entropy(linear(x, weight), target), which holds the logits of only some rows at a "
       "time.",
       linear_cross_entropy_graph},
  };
}

}  // namespace tilery::detail::graph
