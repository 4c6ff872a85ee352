// The family of products with quantised weights.
#include <utility>

#include "families/matmul/cpu/gemm.hpp"
#include "families/quantized/quantized.hpp"
#include "graph/terms.hpp"
#include "graph/views.hpp"

namespace tilery::detail {

QuantizedProduct::QuantizedProduct(const Program& program)
    : x(program.call->operands[0]),
      codes(program.call->operands[1]),
      scales{program.call->operands[2]} {
  scales.depth = x.shape[1] / scales.array.shape[1];
  if (program.call->operands.size() > 3) scales.zeros = program.call->operands[3];
}

namespace graph {
namespace {

class QuantizedFamily final : public MatrixFamily {
 public:
  QuantizedFamily() : MatrixFamily("quantized matmul") {}

  [[nodiscard]] std::vector<Result> results(std::span<const Term> operands,
                                            const Attributes& /*attributes*/) const override {
    return {{{operands[0]->shape[0], operands[1]->shape[0]}, operands[0]->type}};
  }

  [[nodiscard]] std::vector<Term> decompose(std::span<const Term> operands,
                                            const Attributes& /*attributes*/) const override {
    const QuantizedWeight weight{operands[1], operands[2],
                                 operands.size() > 3 ? operands[3] : Term()};
    return {matmul(operands[0], transposed(weight.dequantized()), false)};
  }

  [[nodiscard]] bool has_kernel(std::span<const Term> operands,
                                const Attributes& /*attributes*/) const override {
    return operands[0]->type == DType::float32;
  }

  [[nodiscard]] std::optional<Dims> better_strides(std::span<const StridedArray> operands,
                                                   std::size_t index) const override {
    if (index > 1 || operands[index].strides[1] == 1) return std::nullopt;
    return row_major_strides(operands[index].shape);
  }

  [[nodiscard]] std::vector<Candidate> cpu_candidates(
      const Program& program, const evaluator::InstructionSet& set) const override {
    const auto [x, codes, scales] = QuantizedProduct(program);
    const evaluator::Matrices matrices{.left = evaluator::matrix_of(x, 0, 1),
                                       .right = evaluator::decoded_matrix(codes, scales),
                                       .batch = {},
                                       .depth = x.shape[1]};
    return evaluator::gemm_candidates(name(), program, matrices, set);
  }
  [[nodiscard]] std::vector<Candidate> cuda_candidates(
      const Program& program, const emitter::Machine& machine) const override {
    return emitter::quantized_candidates(program, machine);
  }
};

}  // namespace

Term QuantizedWeight::dequantized() const {
  const int packing = packing_of(codes->storage);
  const std::int64_t outputs = codes->shape[0];
  const std::int64_t groups = scales->shape[1];
  const auto in_groups = [&](const Term& x) {
    return reshape(x, {outputs, groups, groups == 0 ? 0 : x->shape[1] / groups, 1});
  };
  Term values = in_groups(codes);
  if (packing == 2) {
    const Term nibbles = bit_and(shift_right(values, convert(positions(2), DType::int32) * 4), 15);
    values = zeros ? nibbles - bit_and(in_groups(zeros), 15) : nibbles - 8;
  }
  const Term weight = cast(convert(values, scales->type) * in_groups(scales), scales->storage);
  return reshape(weight, {outputs, codes->shape[1] * packing});
}

Term quantized_product(const Term& x, const QuantizedWeight& weight) {
  static const auto& family = *new QuantizedFamily;
  const int last = x->shape.size() - 1;
  const std::int64_t tokens = element_count(with_extent(x->shape, last, 1));
  std::vector<Term> operands = {reshape(x, {tokens, x->shape[last]}), weight.codes, weight.scales};
  if (weight.zeros) operands.push_back(weight.zeros);
  return reshape(sum_of_products(family, std::move(operands)),
                 with_extent(x->shape, last, weight.codes->shape[0]));
}

}  // namespace graph
}  // namespace tilery::detail
