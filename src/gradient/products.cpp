#include "gradient/products.hpp"

#include <utility>

#include "graph/contractions.hpp"
#include "graph/views.hpp"

namespace tilery::detail::graph {
namespace {

/// Makes the batch axes that `target` lacks part of the rows of `x`.
Term with_batch_in_rows(const Term& x, const Dims& target) {
  const int row = target.size() - 2;
  Dims shape = x->shape;
  Dims order;
  Dims folded;
  for (int axis = 0; axis < row; ++axis) {
    (target[axis] == 1 ? folded : order).push_back(axis);
    if (target[axis] == 1) shape[row] *= std::exchange(shape[axis], 1);
  }
  if (shape == x->shape) return x;
  for (const std::int64_t axis : folded) order.push_back(axis);
  order.push_back(row);
  order.push_back(row + 1);
  return reshape(permute(x, order), shape);
}

bool is_transposed(const Term& x) {
  if (x->kind != Operation::Kind::view) return false;
  const auto last = x->map.moves.rbegin();
  return last[0].moves() && last[0].axis < last[1].axis;
}

}  // namespace

Term matmul_vjp(const Term& y, std::size_t operand, const Term& g) {
  const Term& x = y->operands[operand];
  // A cotangent needs more range and precision than fp8 has, and bfloat16 holds any fp8.
  const DType dtype = size_of(x->storage) == 1 ? DType::bfloat16 : x->storage;
  const Term cotangent = as_factor(g, dtype);
  const Term other = as_factor(y->operands[1 - operand], dtype);

  // The cotangent is a.T @ b. Where x was broadcast, the sum over the batch is part of that
  // product.
  const Term a = with_batch_in_rows(operand == 0 ? transposed(cotangent) : other, x->shape);
  const Term b = with_batch_in_rows(operand == 0 ? transposed(other) : cotangent, x->shape);
  // A weight's gradient then lies in memory as the weight does.
  if (is_transposed(x)) return transposed(matmul(transposed(b), a, y->options.tf32));
  return matmul(transposed(a), b, y->options.tf32);
}

}  // namespace tilery::detail::graph
