// Builds matmul, convolution and attention nodes from operands that are known to match.
#include "graph/contractions.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "graph/terms.hpp"
#include "graph/views.hpp"

namespace tilery::detail::graph {
namespace {

using Kind = Operation::Kind;

Term contraction(Kind kind, const Dims& shape, const ContractionOptions& options,
                 std::vector<Term> operands) {
  const DType type = operands[0]->type;
  const auto is_empty = [](const Term& x) { return element_count(x->shape) == 0; };
  if (std::ranges::any_of(operands, is_empty)) return broadcast(constant(0, type), shape);
  return Term(
      Node({.kind = kind, .type = type, .storage = type, .shape = shape, .options = options},
           std::move(operands)));
}

Term with_rank(const Term& x, int rank) {
  Dims shape = Dims::filled(rank - x->shape.size(), 1);
  for (const std::int64_t extent : x->shape) shape.push_back(extent);
  return reshape(x, shape);
}

/// Undoes a broadcast of batch axes that `other` asks for anyway, so that a gradient sees it.
Term unexpanded(Term x, const Term& other) {
  for (int axis = 0; x->kind == Kind::view && axis < x->shape.size() - 2; ++axis) {
    const bool repeats = x->shape[axis] > 1 && !x->map.moves[axis].moves();
    if (repeats && other->shape[axis] == x->shape[axis]) x = slice(x, axis, 0, 1, 1);
  }
  return x;
}

}  // namespace

Term as_factor(const Term& x, DType dtype) {
  if (x->storage == dtype) return x;
  std::vector<const Node*> views;
  const Term* source = &x;
  for (; (*source)->is_view(); source = (*source)->operands.data()) views.push_back(&**source);
  Term result = cast(*source, dtype);
  for (const Node* view : std::views::reverse(views)) {
    Operation operation = *view;
    operation.type = result->type;
    operation.storage = dtype;
    result = Term(Node(std::move(operation), {result}));
  }
  return result;
}

Term transposed(const Term& x) {
  Dims axes = x->shape;
  std::iota(axes.begin(), axes.end(), 0);
  std::iter_swap(axes.end() - 2, axes.end() - 1);
  return permute(x, axes);
}

Term matmul(const Term& left, const Term& right, bool tf32) {
  const int rank = std::max(left->shape.size(), right->shape.size());
  const Term b = unexpanded(with_rank(right, rank), with_rank(left, rank));
  const Term a = unexpanded(with_rank(left, rank), b);
  Dims rows = a->shape;
  Dims columns = b->shape;
  rows[rank - 1] = columns[rank - 2] = 1;
  return contraction(Kind::matmul, broadcast_shapes(rows, columns),
                     {.tf32 = tf32 && a->storage == DType::float32}, {a, b});
}

Term convolution(const Term& image, const Term& filters, const ContractionOptions& options) {
  Dims shape = {image->shape[0], filters->shape[0]};
  for (int side = 0; side < 2; ++side) {
    const std::int64_t padded = image->shape[side + 2] + (2 * options.padding[side]);
    const std::int64_t reach = options.dilation[side] * (filters->shape[side + 2] - 1);
    shape.push_back(((padded - reach - 1) / options.stride[side]) + 1);
  }
  return contraction(Kind::convolution, shape, options, {image, filters});
}

Term attention(const Term& queries, const Term& keys, const Term& values, const Term& scale,
               const Term& key_lengths, bool causal) {
  // With heads of size 0 all scores are 0, as they are with one column of zeros.
  const auto widened = [](const Term& x) {
    if (x->shape[3] != 0) return x;
    return broadcast(cast(constant(0, x->type), x->storage),
                     {x->shape[0], x->shape[1], x->shape[2], 1});
  };
  std::vector<Term> operands = {widened(queries), widened(keys), values, scale};
  if (key_lengths) operands.push_back(key_lengths);
  Dims shape = queries->shape;
  shape[3] = values->shape[3];
  return contraction(Kind::attention, shape, {.causal = causal}, std::move(operands));
}

Term scatter_add(const Term& rows, const Term& indices, std::int64_t entries) {
  return contraction(Kind::scatter_add, {entries, rows->shape[1]}, {}, {rows, indices});
}

}  // namespace tilery::detail::graph
