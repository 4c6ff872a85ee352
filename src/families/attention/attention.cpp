#include "families/attention/attention.hpp"

#include <algorithm>
#include <numbers>
#include <utility>

#include "families/attention/masks.hpp"
#include "families/attention/written_out.hpp"
#include "gradient/backpropagate.hpp"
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

Dims rows_of(const Term& x) { return std::span(x->shape.begin(), 3); }

/// Over the axes that `shape` broadcasts.
Term summed_to(const Term& x, const Dims& shape) {
  Dims axes;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != x->shape[axis]) axes.push_back(axis);
  }
  return axes.empty() ? x : reduce(Reduction::sum, x, axes);
}

bool fits_kernels(const AttentionTerms& call) {
  return std::max(call.keys->shape[3], call.values->shape[3]) <= largest_head &&
         call.values->shape[3] > 0;
}

/// What the forward and the backward family have in common.
class AttentionBase : public Family {
 public:
  using Family::Family;

  [[nodiscard]] Dims result_strides(const Dims& shape, const StridedArray& like) const override {
    return with_contiguous_heads(shape, like.strides);
  }
  [[nodiscard]] bool writes_well(const StridedArray& result) const override {
    return result.strides[3] == 1;
  }
  [[nodiscard]] std::optional<Dims> better_strides(std::span<const StridedArray> operands,
                                                   std::size_t index) const override {
    const StridedArray& x = operands[index];
    if (x.shape.size() == 3 && x.shape[2] > 1 && x.strides[2] != 1)
      return row_major_strides(x.shape);
    const bool has_heads = x.shape.size() == 4 && x.dtype == operands[0].dtype;
    if (!has_heads || x.shape[3] == 1 || x.strides[3] == 1) return std::nullopt;
    return with_contiguous_heads(x.shape, x.strides);
  }

  void prepare_trial(const Program& program, TrialData& data) const override {
    const Attention work(program);
    data.precision = size_of(work.dtype());
    // Full caches and empty masks are what takes the time. A square's entry of 1 skips nothing.
    const auto fill = [&](const std::optional<StridedArray>& array, std::int64_t value) {
      if (array) data.filled[array->buffer] = value;
    };
    fill(work.key_lengths, work.capacity());
    for (const auto* zeros : {&work.page_table, &work.query_intervals, &work.key_intervals})
      fill(*zeros, 0);
    for (const auto* squares : {&work.squares, &work.key_squares}) fill(*squares, 1);
  }
};

class AttentionFamily final : public AttentionBase {
 public:
  AttentionFamily() : AttentionBase("attention", {}) {}

  [[nodiscard]] std::vector<Result> results(std::span<const Term> operands,
                                            const Attributes& attributes) const override {
    const Term& queries = operands[0];
    std::vector<Result> all(AttentionTerms(operands, attributes).is_natural() ? 3 : 2,
                            {rows_of(queries), queries->type});
    all[0].shape.push_back(operands[2]->shape[3]);
    return all;
  }
  [[nodiscard]] bool has_kernel(std::span<const Term> operands,
                                const Attributes& attributes) const override {
    return fits_kernels({operands, attributes});
  }
  [[nodiscard]] std::vector<Term> decompose(std::span<const Term> operands,
                                            const Attributes& attributes) const override {
    return written_out_attention({operands, attributes});
  }

  [[nodiscard]] std::vector<Term> vjp(const Term& node,
                                      std::span<const Term> cotangents) const override {
    const AttentionTerms call(node->operands, node->attributes);
    if (call.page_table) return {};
    const AttentionTerms gradients =
        attention_gradients(call,
                            {cast(node, call.queries->storage), result_of(node, 1),
                             call.is_natural() ? result_of(node, 2) : Term()},
                            cotangents[0], cotangents[1]);
    std::vector<Term> all;
    AttentionTerms::for_each(gradients, [&](const Term& x) { all.push_back(x); });
    std::vector<Term> given;
    auto next = all.begin();
    AttentionTerms::for_each(call, [&](const Term& x) {
      if (x) given.push_back(*next);
      ++next;
    });
    given.insert(given.end(), gradients.captures.begin(), gradients.captures.end());
    return given;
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
};

class AttentionGradientFamily final : public AttentionBase {
 public:
  AttentionGradientFamily() : AttentionBase("attention gradient", {.takes_epilogue = false}) {}

  [[nodiscard]] std::vector<Result> results(std::span<const Term> operands,
                                            const Attributes& /*attributes*/) const override {
    std::vector<Result> all;
    for (const Term& x : operands.first(3)) all.push_back({x->shape, x->storage});
    return all;
  }
  [[nodiscard]] int operand_like(int result) const override { return result; }

  [[nodiscard]] std::vector<Candidate> cpu_candidates(
      const Program& program, const evaluator::InstructionSet& set) const override {
    return evaluator::attention_gradient_candidates(program, set);
  }
  [[nodiscard]] std::vector<Candidate> cuda_candidates(
      const Program& program, const emitter::Machine& machine) const override {
    return emitter::attention_gradient_candidates(program, machine);
  }
};

/// Only a capture that needs a gradient makes anything store the scores.
std::vector<Term> gradients_of_captures(const AttentionTerms& call) {
  std::vector<Term> captures;
  for (const Term& x : call.captures) captures.push_back(detached(x));
  const Term logits = call.function.logits(written_out_scores(call), captures);
  const Term cotangent = written_out_logits_gradient(call);
  return Backpropagation({logits}, captures).gradients({&cotangent, 1});
}

}  // namespace

AttentionResults attention(AttentionTerms call) {
  const DType type = call.queries->type;
  const Dims rows = rows_of(call.queries);
  if (element_count(call.scores_shape()) == 0 || call.keys->shape[0] == 0) {
    const Term lse = call.sinks ? reshape(call.sinks, {rows[1], 1}) : constant(-infinity, type);
    return {zeros(with_extent(call.queries->shape, 3, call.values->shape[3]), type),
            broadcast(lse, rows), zeros(rows, type)};
  }
  // With heads of size 0 all scores are 0, as they are with one column of zeros.
  for (Term* x : {&call.queries, &call.keys}) {
    if ((*x)->shape[3] == 0)
      *x = broadcast(cast(constant(0, type), (*x)->storage), with_extent((*x)->shape, 3, 1));
  }
  // Aligned tiles reach into padding, which may hold NaN.
  if (call.needs_aligned_tiles() && !call.page_table) call = with_padding_zeroed(call);
  const std::vector<Term> results =
      graph::call(attention_family(), call.operands(), call.attributes());
  return {results[0], results[1], call.is_natural() ? results[2] : zeros(rows, type)};
}

AttentionTerms attention_gradients(AttentionTerms call, const AttentionResults& results,
                                   Term output_cotangent, const Term& lse_cotangent) {
  const DType type = call.queries->type;
  const Dims scores = call.scores_shape();
  const Dims rows = rows_of(call.queries);
  if (!output_cotangent) output_cotangent = zeros(results.output->shape, type);
  call.cotangent = as_operand(output_cotangent, call.queries->storage);
  call.delta = reshape(reduce(Reduction::sum, call.cotangent * results.output, {3}), rows);
  if (lse_cotangent) call.delta = call.delta - lse_cotangent;
  const Term lse = select(equal(results.lse, -infinity), infinity, results.lse);
  call.lse = call.is_natural() ? lse : lse * std::numbers::log2e;
  if (call.is_natural()) call.residual = results.residual;
  if (call.bias) {
    call.key_squares = classed_squares_of_bias(transposed(call.bias), scores[2]);
  } else if (call.bits) {
    call.key_bits = packed_bits(transposed(unpacked_bits(call.bits, scores[3])));
    call.key_squares = classed_squares(call.key_bits, call.key_bits, scores[2]);
  }

  AttentionTerms gradients;
  if (call.bias) {
    gradients.bias =
        convert(summed_to(written_out_logits_gradient(call), call.bias->shape), call.bias->type);
  }
  if (call.function) {
    gradients.captures = gradients_of_captures(call);
    call.function = call.function.with_slope(written_out_scores(call), call.captures);
  }
  if (const Term sinks = std::exchange(call.sinks, {})) {
    const Term shares = exp(reshape(sinks, {rows[1], 1}) - lse) * call.delta;
    gradients.sinks = -reshape(reduce(Reduction::sum, shares, {0, 2}), sinks->shape);
  }
  // TMA reads rows that are a multiple of 16 bytes apart.
  for (Term* x : {&call.lse, &call.residual, &call.delta}) {
    if (*x && rows[2] % 4 != 0) *x = pad(*x, 2, 0, 4 - rows[2] % 4, constant(0, type));
  }
  if (call.query_intervals) call.queries = with_padding_zeroed(call).queries;
  const std::vector<Term> found =
      graph::call(attention_gradient_family(), call.operands(), call.attributes());
  std::tie(gradients.queries, gradients.keys, gradients.values) =
      std::tie(found[0], found[1], found[2]);
  return gradients;
}

}  // namespace graph

const Family& attention_family() {
  static const auto& family = *new graph::AttentionFamily;
  return family;
}

const Family& attention_gradient_family() {
  static const auto& family = *new graph::AttentionGradientFamily;
  return family;
}

}  // namespace tilery::detail
