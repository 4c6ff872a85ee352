#include "families/matmul/matmul.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "families/matmul/cpu/gemm.hpp"
#include "families/matmul/cuda/candidates.hpp"
#include "graph/promotion.hpp"
#include "graph/terms.hpp"
#include "graph/views.hpp"

namespace tilery::detail {
namespace graph {
namespace {

using Kind = Operation::Kind;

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

/// The cotangent of one operand of `y`. That of the result, `g`, is first rounded as an operand is.
Term operand_vjp(const Term& y, std::size_t operand, const Term& g) {
  const Term& x = y->operands[operand];
  const auto precision = static_cast<Precision>(y->attributes[0]);
  // A cotangent needs more range and precision than fp8 has, and bfloat16 holds any fp8.
  const DType dtype = size_of(x->storage) == 1 ? DType::bfloat16 : x->storage;
  const Term cotangent = as_operand(g, dtype);
  const Term other = as_operand(y->operands[1 - operand], dtype);

  // The answer is a.T @ b. Where x was broadcast, the sum over the batch is part of that product.
  const Term a = with_batch_in_rows(operand == 0 ? transposed(cotangent) : other, x->shape);
  const Term b = with_batch_in_rows(operand == 0 ? transposed(other) : cotangent, x->shape);
  // A weight's gradient then lies in memory as the weight does.
  if (is_transposed(x)) return transposed(matmul(transposed(b), a, precision));
  return matmul(transposed(a), b, precision);
}

bool has_batch(const StridedArray& x) {
  const Dims shape = x.distinct().shape;
  return std::any_of(shape.begin(), shape.end() - 2,
                     [](std::int64_t extent) { return extent > 1; });
}

class MatmulFamily final : public Family {
 public:
  MatmulFamily() : Family("matmul", {}) {}

  [[nodiscard]] std::vector<Result> results(std::span<const Term> operands,
                                            const Attributes& /*attributes*/) const override {
    const int rank = operands[0]->shape.size();
    return {{broadcast_shapes(with_extent(operands[0]->shape, rank - 1, 1),
                              with_extent(operands[1]->shape, rank - 2, 1)),
             operands[0]->type}};
  }

  [[nodiscard]] std::vector<Term> decompose(std::span<const Term> operands,
                                            const Attributes& attributes) const override {
    const Term& a = operands[0];
    const Term& b = operands[1];
    const int rank = a->shape.size();
    const Term terms =
        reshape(a, with_new_axis(a->shape, rank)) * reshape(b, with_new_axis(b->shape, rank - 2));
    return {
        reshape(reduce(Reduction::sum, terms, {rank - 1}), results(operands, attributes)[0].shape)};
  }

  [[nodiscard]] std::vector<Term> vjp(const Term& call,
                                      std::span<const Term> cotangents) const override {
    return {operand_vjp(call, 0, cotangents[0]), operand_vjp(call, 1, cotangents[0])};
  }

  [[nodiscard]] bool writes_well(const StridedArray& result) const override {
    return result.strides.back() == 1;
  }

  /// Tensor cores read a matrix that is contiguous along either side. A batch that shares the other
  /// operand must also lie before the rows, to become more of them.
  [[nodiscard]] std::optional<Dims> better_strides(std::span<const StridedArray> operands,
                                                   std::size_t index) const override {
    const StridedArray x = operands[index].distinct();
    const int row = x.shape.size() - 2;
    if (x.shape[row] == 1 || x.shape[row + 1] == 1 || x.strides[row + 1] == 1) return std::nullopt;
    const bool merges = index == 0 && has_batch(x) && !has_batch(operands[1]);
    if (x.strides[row] == 1 && !merges) return std::nullopt;
    return row_major_strides(x.shape);
  }

  [[nodiscard]] std::optional<bool> arrange(Program& program, const IndexMap& map) const override {
    return arrange_matmul(program, map);
  }

  [[nodiscard]] std::vector<Candidate> cpu_candidates(
      const Program& program, const evaluator::InstructionSet& set) const override {
    return evaluator::gemm_candidates(name(), program, evaluator::matrices_of(Matmul(program)),
                                      set);
  }
  [[nodiscard]] std::vector<Candidate> cuda_candidates(
      const Program& program, const emitter::Machine& machine) const override {
    return emitter::matmul_candidates(program, machine);
  }
  [[nodiscard]] std::string tuning_tag() const override { return "0"; }
};

}  // namespace

bool is_transposed(const Term& x) {
  if (x->kind != Kind::view) return false;
  const auto last = x->map.moves.rbegin();
  return last[0].moves() && last[0].axis < last[1].axis;
}

Term matmul(const Term& left, const Term& right, Precision precision) {
  const int rank = std::max(left->shape.size(), right->shape.size());
  const Term b = unexpanded(with_rank(right, rank), with_rank(left, rank));
  const Term a = unexpanded(with_rank(left, rank), b);
  const bool applies =
      precision == Precision::tf32 ? a->storage == DType::float32 : is_float8(a->storage);
  return sum_of_products(matmul_family(), {a, b}, {applies ? static_cast<int>(precision) : 0});
}

}  // namespace graph

const Family& matmul_family() {
  static const auto& family = *new graph::MatmulFamily;
  return family;
}

}  // namespace tilery::detail
