// Attention: the rules for its shapes and dtypes.
#include "families/attention/attention.hpp"

#include <algorithm>
#include <cmath>

#include "graph/promotion.hpp"
#include "graph/terms.hpp"
#include "ops/operands.hpp"

namespace tilery::detail::graph {
namespace {

Term scale_of(const OperatorCall& call) {
  const double size = static_cast<double>(std::max<std::int64_t>(call[0]->shape[3], 1));
  if (!call[4]) return convert(literal(1 / std::sqrt(size)), compute_type(call.dtype));
  if (call[4]->kind == Operation::Kind::scalar) return call[4];
  throw_error(Error::Kind::type,
              "scale must be a number as it was given, got an operator's result");
}

Term key_lengths_of(const OperatorCall& call) {
  if (!call[5]) return {};
  const Expr& lengths = given(call, 5);
  require(lengths.shape() == Dims{call[1]->shape[0]}, call, 1, 5,
          "key_lengths must have one element for each entry of the batch");
  return cast(ExprParts::term(lengths), compute_type(lengths.dtype()));
}

Term attention_graph(OperatorCall& call) {
  require_one_dtype(call, 3);
  const Dims& q = call[0]->shape;
  const Dims& k = call[1]->shape;
  const Dims& v = call[2]->shape;
  require(q.size() == 4 && k.size() == 4 && q[0] == k[0] && q[3] == k[3], call, 0, 1,
          "q and k must be (batch, heads, length, size), with one batch and one size");
  require(k[1] == 0 ? q[1] == 0 : q[1] % k[1] == 0, call, 0, 1,
          "the heads of q must be a multiple of those of k");
  require(v.size() == 4 && std::equal(k.begin(), k.end() - 1, v.begin()), call, 1, 2,
          "v must have the batch, heads and length of k");
  return attention(operand(call, 0), operand(call, 1), operand(call, 2), scale_of(call),
                   key_lengths_of(call), flag(call, 3));
}

}  // namespace

Rows attention_rows() {
  return {
      {"attention",
       {{"q"},
        {"k", Role::follower},
        {"v", Role::follower},
        {"causal", Role::flag, "False"},
        {"scale", Role::number, "None"},
        {"key_lengths", Role::indices, "None"}},
       typing::wide_floats,
       "nn.functional.scaled_dot_product_attention",
       2,
       "softmax(scale * q @ k.mT) @ v over (batch, heads, length, size). If causal, the last query "
       "lines up with the last key.",
       attention_graph},
  };
}

}  // namespace tilery::detail::graph
