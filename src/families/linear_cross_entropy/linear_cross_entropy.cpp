// The operands are x, the weight, the labels and optionally a factor for each token. Result 0 is
// the losses. Results 1 and 2 are the gradients of their sum, with those factors, for x and the
// weight.
//
// A strip's logits give both its losses and its share of the gradients. So a sum or a mean, whose
// cotangent is one number, takes three products in all, as it would if the logits were kept.
#include "families/linear_cross_entropy/linear_cross_entropy.hpp"

#include <algorithm>
#include <bit>

#include <tilery/core/arithmetic.hpp>

#include "cpu/candidates.hpp"
#include "cuda/candidates.hpp"
#include "families/matmul/matmul.hpp"
#include "families/matmul/subgraph.hpp"
#include "graph/terms.hpp"
#include "graph/views.hpp"
#include "plan/memory.hpp"
#include "runtime/message.hpp"

namespace tilery::detail::graph {
namespace {

using Kind = Operation::Kind;
using Terms = std::span<const Term>;

/// A strip of logits of this size keeps each of its kernels busy for 100 microseconds or more.
constexpr std::int64_t gpu_strip_bytes = 256 << 20;

LossOptions options_of(const Attributes& attributes) {
  return {std::bit_cast<double>(attributes[0]), std::bit_cast<double>(attributes[1])};
}

Term logits_of(const Term& x, const Term& weight) {
  return cast(matmul(x, transposed(weight), false), x->storage);
}

/// What follows from the logits of some tokens. All but `scores` have one column.
class Classified {
 public:
  Classified(const Term& logits, const Term& labels, const LossOptions& options)
      : options_(options),
        scores_(options.softcap == 0 ? logits : tanh(logits / cap(logits)) * cap(logits)),
        label_(reshape(labels, {labels->shape[0], 1})),
        is_label_(equal(positions(logits->shape[1]), label_)),
        known_(less(label_, length(logits->shape[1], DType::int64))) {}

  /// The greatest score, the logarithm of the sum of exp(score - greatest), and the loss.
  [[nodiscard]] std::vector<Term> statistics() const {
    const Term greatest = detached(reduce(Reduction::max, scores_, {1}, -infinity));
    const Term log_total = log(reduce(Reduction::sum, exp(scores_ - greatest), {1}));
    const Term wanted =
        reduce(Reduction::sum, smoothed(select(is_label_, scores_, 0), scores_), {1});
    const Term loss = select(known_, log_total - (wanted - greatest), nan);
    return {greatest, log_total, reshape(select(less(label_, 0), 0, loss), {label_->shape[0]})};
  }

  /// The cotangent of the logits.
  [[nodiscard]] Term cotangent(const Term& greatest, const Term& log_total,
                               const Term& factor) const {
    const Term one = constant(1, scores_->type);
    Term g = exp(scores_ - greatest - log_total) - smoothed(select(is_label_, one, 0), one);
    if (options_.softcap != 0) {
      const Term squashed = scores_ / cap(scores_);
      g = g * (1 - squashed * squashed);
    }
    if (factor) g = g * reshape(factor, label_->shape);
    return select(bit_and(less_equal(0, label_), known_), g, 0);
  }

 private:
  [[nodiscard]] Term cap(const Term& like) const {
    return convert(literal(options_.softcap), like->type);
  }

  /// Mixes what goes to the label with what goes to all classes alike.
  [[nodiscard]] Term smoothed(const Term& own, const Term& all) const {
    if (options_.smoothing == 0) return own;
    const double each = options_.smoothing / static_cast<double>(scores_->shape[1]);
    return own * convert(literal(1 - options_.smoothing), own->type) +
           all * convert(literal(each), own->type);
  }

  LossOptions options_;
  Term scores_;
  Term label_;
  Term is_label_;
  Term known_;
};

StridedArray strip_of(StridedArray x, std::int64_t first, std::int64_t count) {
  x.offset += first * x.strides[0];
  x.shape[0] = count;
  return x;
}

class Strips {
 public:
  /// A strip's logits take about `budget` bytes, and never more than `limit` if one token's fit.
  Strips(Program program, std::int64_t budget, std::int64_t limit) : program_(std::move(program)) {
    const StridedArray& x = operands()[0];
    const std::int64_t tokens = x.shape[0];
    const std::int64_t row_bytes = pitch() * size_of(x.dtype) + 2 * size_of(type());
    // Each strip reads the weight, and adds to all of its gradient. With fewer tokens than the
    // weight has columns, that would move more bytes than the logits do.
    const std::int64_t most = std::max(budget / row_bytes, x.shape[1]);
    length_ =
        std::min(round_up<std::int64_t>(divide_up(tokens, divide_up(tokens, most)), 128), tokens);
    length_ = std::clamp<std::int64_t>((limit - 2 * memory_granule) / row_bytes, 1, length_);
  }

  [[nodiscard]] Candidate candidate(const Subgraph::BackEnd& back_end) const {
    return {"linear cross entropy", join("strips of ", length_), [*this, back_end] {
              std::vector<Launch> launches;
              const std::int64_t tokens = operands()[0].shape[0];
              for (std::int64_t first = 0; first < tokens; first += length_) {
                for (const Subgraph& work : strip(first, std::min(length_, tokens - first)))
                  work.append_launches(launches, back_end, reserved());
              }
              return launches;
            }};
  }

 private:
  [[nodiscard]] const std::vector<StridedArray>& operands() const {
    return program_.call->operands;
  }
  [[nodiscard]] DType type() const { return program_.steps[0].type; }
  /// Rows of logits start at multiples of 16 bytes, so that TMA can read them.
  [[nodiscard]] std::int64_t pitch() const {
    return round_up<std::int64_t>(operands()[1].shape[0], 8);
  }
  /// In scratch memory, the two statistics of each token come before the logits.
  [[nodiscard]] std::int64_t statistics_bytes() const {
    return round_up(2 * length_ * size_of(type()), memory_granule);
  }
  [[nodiscard]] std::int64_t reserved() const {
    return statistics_bytes() +
           round_up(length_ * pitch() * size_of(operands()[0].dtype), memory_granule);
  }
  [[nodiscard]] std::optional<StridedArray> gradient(std::size_t operand) const {
    const auto& results = program_.call->results;
    return operand < results.size() ? results[operand] : std::nullopt;
  }

  [[nodiscard]] std::vector<Subgraph> strip(std::int64_t first, std::int64_t count) const {
    const std::string& name = program_.name;
    const LossOptions options = options_of(program_.call->attributes);
    const StridedArray x = strip_of(operands()[0], first, count);
    const StridedArray& weight = operands()[1];
    const StridedArray labels = strip_of(operands()[2], first, count);
    const StridedArray greatest{type(), {count, 1}, {1, 1}, 16, in_scratch};
    const StridedArray log_total = strip_of(greatest, length_, count);
    const StridedArray logits{x.dtype,      {count, weight.shape[0]},
                              {pitch(), 1}, 16,
                              in_scratch,   statistics_bytes() / size_of(x.dtype)};
    std::vector<Subgraph> work = {
        {name,
         {x, weight},
         {logits},
         [](Terms in) { return std::vector{logits_of(in[0], in[1])}; }},
        {name,
         {logits, labels},
         {greatest, log_total, strip_of(program_.outputs[0].array, first, count)},
         [=](Terms in) { return Classified(in[0], in[1], options).statistics(); }}};
    if (!gradient(0) && !gradient(1)) return work;

    // The logits' cotangent takes their place.
    work.push_back({name, {logits, labels, greatest, log_total}, {logits}, [=](Terms in) {
                      const Term factor = in.size() > 4 ? in[4] : Term();
                      return std::vector{
                          Classified(in[0], in[1], options).cotangent(in[2], in[3], factor)};
                    }});
    if (operands().size() > 3) work.back().inputs.push_back(strip_of(operands()[3], first, count));
    if (const auto dx = gradient(0)) {
      work.push_back({name, {logits, weight}, {strip_of(*dx, first, count)}, [](Terms in) {
                        return std::vector{matmul(in[0], in[1], false)};
                      }});
    }
    if (const auto dw = gradient(1)) {
      work.push_back({name, {logits, x}, {*dw}, [](Terms in) {
                        const Term part = matmul(transposed(in[0]), in[1], false);
                        return std::vector{in.size() > 2 ? part + in[2] : part};
                      }});
      if (first > 0) work.back().inputs.push_back(*dw);
    }
    return work;
  }

  Program program_;
  std::int64_t length_ = 0;
};

/// Whether it is one number, spread out.
bool is_uniform(Term x) {
  const auto moves = [](const IndexMap::Move& move) { return move.moves(); };
  for (; element_count(x->shape) > 1; x = Term(x->operands[0])) {
    if (x->kind == Kind::view && std::ranges::none_of(x->map.moves, moves)) return true;
    if (!x->is_view() && x->kind != Kind::cast) return false;
  }
  return true;
}

class LossFamily final : public Family {
 public:
  LossFamily() : Family("linear cross entropy", {.takes_epilogue = false}) {}

  [[nodiscard]] std::vector<Result> results(Terms operands,
                                            const Attributes& /*attributes*/) const override {
    const DType type = operands[0]->type;
    return {{operands[2]->shape, type}, {operands[0]->shape, type}, {operands[1]->shape, type}};
  }

  /// Only the losses: a call that has no kernel is differentiated through them.
  [[nodiscard]] std::vector<Term> decompose(Terms operands,
                                            const Attributes& attributes) const override {
    const Classified tokens(logits_of(operands[0], operands[1]), operands[2],
                            options_of(attributes));
    return {tokens.statistics().back()};
  }

  [[nodiscard]] bool has_kernel(Terms operands, const Attributes& /*attributes*/) const override {
    return element_count(operands[0]->shape) > 0 && element_count(operands[1]->shape) > 0;
  }

  [[nodiscard]] std::vector<Term> vjp(const Term& losses, Terms cotangents) const override {
    const Term& g = cotangents[0];
    if (is_uniform(g)) {
      const Term factor = slice(g, 0, 0, 1, 1);
      return {result_of(losses, 1) * factor, result_of(losses, 2) * factor, {}};
    }
    std::vector<Term> operands = losses->operands;
    operands.push_back(g);
    const std::vector<Term> again = call(*this, std::move(operands), losses->attributes);
    return {again[1], again[2], {}};
  }

  [[nodiscard]] std::vector<Candidate> cpu_candidates(
      const Program& program, const evaluator::InstructionSet& set) const override {
    const auto list = [set](const Program& part, std::int64_t /*reserved*/) {
      return evaluator::list_candidates(part, set);
    };
    constexpr std::int64_t budget = 16 << 20;
    return {
        Strips(program, budget, emitter::Machine{}.scratch_limit).candidate({Device::cpu(), list})};
  }
  [[nodiscard]] std::vector<Candidate> cuda_candidates(
      const Program& program, const emitter::Machine& machine) const override {
    const auto list = [machine](const Program& part, std::int64_t reserved) {
      emitter::Machine own = machine;
      own.scratch_limit -= reserved;
      return emitter::list_candidates(part, own);
    };
    return {
        Strips(program, gpu_strip_bytes, machine.scratch_limit).candidate({Device::cuda(), list})};
  }
};

}  // namespace

Term Classifier::losses(const Term& labels, const Term& counted, const LossOptions& options) const {
  static const auto& family = *new LossFamily;
  // To the kernels, a negative label is one that does not count.
  const Term past = length(weight->shape[0], DType::int64);
  const Term own = select(counted, select(less(labels, 0), past, labels), -1);
  return call(family, {x, weight, reshape(own, {x->shape[0]})},
              {std::bit_cast<std::int64_t>(options.smoothing),
               std::bit_cast<std::int64_t>(options.softcap)})
      .front();
}

Term Classifier::total(const Term& labels, const Term& counted, const LossOptions& options,
                       bool is_mean) const {
  const auto sum = [&](const Term& each) {
    return reshape(reduce(Reduction::sum, reshape(each, {x->shape[0]}), {0}), {});
  };
  const Term all = sum(losses(labels, counted, options));
  if (!is_mean) return all;
  const Term count = sum(cast(counted, DType::int64));
  // A division by 0 would make the gradients NaN too.
  return select(equal(count, 0), nan, all / convert(maximum(count, 1), all->type));
}

std::optional<std::pair<Classifier, Term>> classifier_behind(const Term& logits) {
  std::vector<DType> casts;
  Term product = logits;
  while (product->kind == Kind::applied || product->kind == Kind::reshape ||
         product->kind == Kind::cast) {
    if (product->kind == Kind::cast) casts.push_back(product->storage);
    product = Term(product->operands[0]);
  }
  if (product->kind != Kind::call || product->family != &matmul_family() ||
      static_cast<Precision>(product->attributes[0]) != Precision::exact) {
    return std::nullopt;
  }
  const Term& a = product->operands[0];
  const Term& b = product->operands[1];
  const std::int64_t inner = a->shape.back();
  const std::int64_t classes = logits->shape.back();
  const std::int64_t tokens = element_count(logits->shape) / std::max<std::int64_t>(classes, 1);
  // The family rounds the logits to the operands' dtype, and to no other.
  std::erase(casts, logits->type);
  const bool rounds_alike =
      product->type == logits->type && size_of(a->storage) > 1 &&
      casts.empty() == (a->storage == logits->type) &&
      std::ranges::all_of(casts, [&](DType dtype) { return dtype == a->storage; });
  // The weight's gradient is kept in float32, so it must be much smaller than the logits.
  const bool pays = tokens * classes * size_of(a->storage) > gpu_strip_bytes && tokens >= 4 * inner;
  if (!rounds_alike || !pays || b->shape.back() != classes ||
      element_count(b->shape) != inner * classes) {
    return std::nullopt;
  }
  const Term weight = transposed(reshape(b, {inner, classes}));
  return std::pair(Classifier{reshape(a, {tokens, inner}), weight}, product);
}

}  // namespace tilery::detail::graph
