// The family of fp8 products whose scales change along K.
#include <array>

#include "families/matmul/cpu/gemm.hpp"
#include "families/matmul/cuda/candidates.hpp"
#include "families/quantized/quantized.hpp"
#include "graph/terms.hpp"
#include "graph/views.hpp"

namespace tilery::detail::graph {
namespace {

/// Those of operand 0 or 1.
Scales scales_of(const Program& program, int operand) {
  const StridedArray& given = program.call->operands[2 + operand];
  const StridedArray array = operand == 0 ? given : given.permuted({1, 0});
  return {array, array.shape[0] == program.shape[operand] ? 1 : scale_block, scale_block};
}

emitter::Gemm gemm_of(const Program& program) {
  const std::vector<StridedArray>& operands = program.call->operands;
  emitter::Gemm gemm = emitter::gemm_of_operands(program, operands[0], operands[1]);
  gemm.left.scales = scales_of(program, 0);
  gemm.right.scales = scales_of(program, 1);
  gemm.loop = emitter::Gemm::Loop::promote;
  return oriented(program, gemm);
}

/// x times the scale of each element's block.
Term scaled(const Term& x, Term scales) {
  for (const int axis : {0, 1}) {
    if (scales->shape[axis] == x->shape[axis]) continue;
    const Dims spread = with_new_axis(scales->shape, axis + 1);
    const Term repeated =
        broadcast(reshape(scales, spread), with_extent(spread, axis + 1, scale_block));
    scales =
        slice(reshape(repeated, with_extent(scales->shape, axis, -1)), axis, 0, x->shape[axis], 1);
  }
  return x * scales;
}

class BlockScaledFamily final : public MatrixFamily {
 public:
  BlockScaledFamily() : MatrixFamily("blockwise matmul") {}

  [[nodiscard]] std::vector<Result> results(std::span<const Term> operands,
                                            const Attributes& /*attributes*/) const override {
    return {{{operands[0]->shape[0], operands[1]->shape[1]}}};
  }

  [[nodiscard]] std::vector<Term> decompose(std::span<const Term> operands,
                                            const Attributes& /*attributes*/) const override {
    return {matmul(scaled(operands[0], operands[2]), scaled(operands[1], operands[3]), false)};
  }

  [[nodiscard]] std::vector<Candidate> cpu_candidates(
      const Program& program, const evaluator::InstructionSet& set) const override {
    const std::vector<StridedArray>& operands = program.call->operands;
    const evaluator::Matrices matrices{
        .left = evaluator::decoded_matrix(operands[0], scales_of(program, 0)),
        .right = evaluator::decoded_matrix(operands[1].permuted({1, 0}), scales_of(program, 1)),
        .batch = {},
        .depth = operands[0].shape[1]};
    return evaluator::gemm_candidates(name(), program, matrices, set);
  }
  [[nodiscard]] std::vector<Candidate> cuda_candidates(
      const Program& program, const emitter::Machine& machine) const override {
    return emitter::GemmWork{name(), {emitter::repack_matmul(program, true, machine)}, gemm_of}
        .candidates(machine);
  }
};

}  // namespace

Term block_scaled_product(const Term& a, const Term& b, const Term& a_scales,
                          const Term& b_scales) {
  static const auto& family = *new BlockScaledFamily;
  return sum_of_products(family, {a, b, a_scales, b_scales});
}

}  // namespace tilery::detail::graph
