#include "families/attention/attention.hpp"

#include <algorithm>

#include "families/matmul/matmul.hpp"
#include "graph/memory_order.hpp"
#include "graph/terms.hpp"
#include "graph/views.hpp"

namespace tilery::detail {
namespace graph {
namespace {

/// Heads and queries keep their order, so that undoing a transpose of them needs no copy.
Dims with_contiguous_heads(const Dims& shape, Dims like) {
  for (std::int64_t& stride : like) stride *= 2;
  like[3] = 1;
  return compact_strides_like(shape, {&like, 1});
}

class AttentionFamily final : public Family {
 public:
  AttentionFamily() : Family("attention", {}) {}

  [[nodiscard]] std::vector<Result> results(std::span<const Term> operands,
                                            const Attributes& /*attributes*/) const override {
    return {{with_extent(operands[0]->shape, 3, operands[2]->shape[3]), operands[0]->type}};
  }

  [[nodiscard]] bool has_kernel(std::span<const Term> operands,
                                const Attributes& /*attributes*/) const override {
    return std::max(operands[1]->shape[3], operands[2]->shape[3]) <= largest_head;
  }

  /// Over (batch, key heads, heads of a group, length, size). It stores the scores.
  [[nodiscard]] std::vector<Term> decompose(std::span<const Term> operands,
                                            const Attributes& attributes) const override {
    const Dims& shape = operands[0]->shape;
    const std::int64_t keys = operands[1]->shape[2];
    const DType dtype = operands[0]->storage;
    const Term q = reshape(operands[0], {shape[0], operands[1]->shape[1], -1, shape[2], shape[3]});
    Term k = reshape(operands[1], with_new_axis(operands[1]->shape, 2));
    Term v = reshape(operands[2], with_new_axis(operands[2]->shape, 2));

    Term count = length(keys, DType::int64);
    if (operands.size() > 4) {
      count = reshape(clamp_max(convert(operands[4], DType::int64), count), {shape[0], 1, 1, 1, 1});
      const Term counts = less(reshape(positions(keys), {keys, 1}), count);
      k = as_operand(select(counts, k, 0), dtype);
      v = as_operand(select(counts, v, 0), dtype);
    }
    if (attributes[0] != 0) {
      count =
          count + reshape(positions(shape[2]), {shape[2], 1}) - length(shape[2] - 1, DType::int64);
    }
    const Term visible = less(positions(keys), count);
    const Term scores = select(visible, matmul(q, transposed(k), false) * operands[3], -infinity);
    const Term greatest = detached(reduce(Reduction::max, scores, {4}));
    const Term weights = exp(scores - select(equal(greatest, -infinity), 0, greatest));
    const Term total = reduce(Reduction::sum, weights, {4});
    const Term probabilities = weights * (1 / select(equal(total, 0), 1, total));
    return {reshape(matmul(as_operand(probabilities, dtype), v, false),
                    results(operands, attributes)[0].shape)};
  }

  [[nodiscard]] Dims result_strides(const Dims& shape, const StridedArray& queries) const override {
    return with_contiguous_heads(shape, queries.strides);
  }
  [[nodiscard]] bool writes_well(const StridedArray& result) const override {
    return result.strides[3] == 1;
  }
  [[nodiscard]] std::optional<Dims> better_strides(std::span<const StridedArray> operands,
                                                   std::size_t index) const override {
    const StridedArray& x = operands[index];
    if (index > 2 || x.shape[3] == 1 || x.strides[3] == 1) return std::nullopt;
    return with_contiguous_heads(x.shape, x.strides);
  }

  [[nodiscard]] std::vector<Candidate> cpu_candidates(
      const Program& program, const evaluator::InstructionSet& set) const override {
    return evaluator::attention_candidates(program, set);
  }
  [[nodiscard]] std::vector<Candidate> cuda_candidates(
      const Program& program, const emitter::Machine& machine) const override {
    return emitter::attention_candidates(program, machine);
  }
  [[nodiscard]] std::string tuning_tag() const override { return "2"; }

  void prepare_trial(const Program& program, TrialData& data) const override {
    const Attention work(program);
    data.precision = size_of(work.queries.dtype);
    // A full cache is what takes the time.
    if (work.key_lengths) data.filled[work.key_lengths->buffer] = work.keys.shape[2];
  }
};

}  // namespace

Term attention(const Term& queries, const Term& keys, const Term& values, const Term& scale,
               const Term& key_lengths, bool causal) {
  // With heads of size 0 all scores are 0, as they are with one column of zeros.
  const auto widened = [](const Term& x) {
    if (x->shape[3] != 0) return x;
    return broadcast(cast(constant(0, x->type), x->storage), with_extent(x->shape, 3, 1));
  };
  std::vector<Term> operands = {widened(queries), widened(keys), values, scale};
  if (key_lengths) operands.push_back(key_lengths);
  return sum_of_products(attention_family(), std::move(operands), {causal ? 1 : 0});
}

}  // namespace graph

const Family& attention_family() {
  static const auto& family = *new graph::AttentionFamily;
  return family;
}

}  // namespace tilery::detail
