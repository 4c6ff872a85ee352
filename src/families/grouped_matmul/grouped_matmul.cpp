#include "families/grouped_matmul/grouped_matmul.hpp"

#include <limits>

#include "families/matmul/cpu/gemm.hpp"
#include "families/matmul/cuda/candidates.hpp"
#include "graph/terms.hpp"
#include "graph/views.hpp"
#include "runtime/message.hpp"

namespace tilery::detail::graph {
namespace {

Groups groups_of(const Program& program) {
  return {program.call->operands[2], program.call->attributes[0] != 0};
}

/// With a leading axis of `count` that it does not vary along.
StridedArray shared_by(std::int64_t count, StridedArray x) {
  x.shape = {count, x.shape[0], x.shape[1]};
  x.strides = {0, x.strides[0], x.strides[1]};
  return x;
}

emitter::Gemm gemm_of(const Program& program) {
  const std::vector<StridedArray>& operands = program.call->operands;
  const Groups groups = groups_of(program);
  if (groups.cut_depth) {
    emitter::Gemm gemm = emitter::gemm_of_operands(program, shared_by(groups.count(), operands[0]),
                                                   shared_by(groups.count(), operands[1]));
    gemm.groups = groups;
    return oriented(program, gemm);
  }
  emitter::Gemm gemm;
  gemm.row_axes = emitter::axes_between(0, 1, program.shape);
  gemm.column_axes = emitter::axes_between(1, 2, program.shape);
  gemm.left = emitter::gemm_operand(operands[0], {}, 0, 1);
  gemm.left.k_last = true;
  gemm.right = emitter::gemm_operand(operands[1], {0}, 2, 1);
  gemm.depth = operands[0].shape[1];
  gemm.groups = groups;
  gemm = measured(program, gemm);
  gemm.batch = {groups.count()};
  return gemm;
}

class GroupedFamily final : public MatrixFamily {
 public:
  GroupedFamily() : MatrixFamily("grouped matmul") {}

  [[nodiscard]] std::vector<Result> results(std::span<const Term> operands,
                                            const Attributes& attributes) const override {
    const std::int64_t rows = operands[0]->shape[0];
    const std::int64_t columns = operands[1]->shape.back();
    const bool cuts_depth = attributes[0] != 0;
    return {{cuts_depth ? Dims{operands[2]->shape[0], rows, columns} : Dims{rows, columns},
             operands[0]->type}};
  }

  [[nodiscard]] std::vector<Term> vjp(const Term& call,
                                      std::span<const Term> cotangents) const override {
    const Term& a = call->operands[0];
    const Term& b = call->operands[1];
    const Term& ends = call->operands[2];
    const Term g = as_operand(cotangents[0], a->storage);
    if (call->attributes[0] != 0) {
      return {transposed(grouped_rows(b, transposed(g), ends)),
              grouped_rows(transposed(a), g, ends),
              {}};
    }
    // The weights' gradient lies in memory as they do.
    return {grouped_rows(g, transposed(b), ends),
            is_transposed(b) ? transposed(grouped_depth(transposed(g), a, ends))
                             : grouped_depth(transposed(a), g, ends),
            {}};
  }

  [[nodiscard]] std::vector<Candidate> cpu_candidates(
      const Program& program, const evaluator::InstructionSet& set) const override {
    const std::vector<StridedArray>& operands = program.call->operands;
    const Groups groups = groups_of(program);
    const StridedArray right =
        groups.cut_depth ? shared_by(groups.count(), operands[1]) : operands[1];
    const evaluator::Matrices matrices{
        .left = evaluator::matrix_of(shared_by(groups.count(), operands[0]), 1, 2),
        .right = evaluator::matrix_of(right, 2, 1),
        .batch = {groups.count()},
        .depth = operands[0].shape[1],
        .groups = groups};
    return evaluator::gemm_candidates(name(), program, matrices, set);
  }
  [[nodiscard]] std::vector<Candidate> cuda_candidates(
      const Program& program, const emitter::Machine& machine) const override {
    const std::int64_t length =
        program.call->operands[0].shape[groups_of(program).cut_depth ? 1 : 0];
    if (length > std::numeric_limits<std::int32_t>::max() / 2) {
      throw_error(Error::Kind::value, "on a GPU the groups may cut at most 2^30 rows, got ",
                  length);
    }
    return emitter::GemmWork{name(), {{{}, program}}, gemm_of}.candidates(machine);
  }
};

const Family& grouped_family() {
  static const auto& family = *new GroupedFamily;
  return family;
}

}  // namespace

Term grouped_rows(const Term& x, const Term& weights, const Term& ends) {
  return sum_of_products(grouped_family(), {x, weights, ends}, {0});
}

Term grouped_depth(const Term& a, const Term& b, const Term& ends) {
  return sum_of_products(grouped_family(), {a, b, ends}, {1});
}

}  // namespace tilery::detail::graph
