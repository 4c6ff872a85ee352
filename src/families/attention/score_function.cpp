#include "families/attention/score_function.hpp"

#include <algorithm>
#include <bit>
#include <unordered_map>
#include <utility>

#include "gradient/backpropagate.hpp"
#include "graph/promotion.hpp"
#include "graph/terms.hpp"
#include "graph/views.hpp"
#include "plan/execution_plan.hpp"

namespace tilery::detail {

using Kind = Operation::Kind;

class ScoreFunction::Cutter {
 public:
  Cutter(const Term& scores, std::vector<Instruction>& instructions, std::vector<Term>& captures)
      : shape_(scores->shape), instructions_(instructions), captures_(captures) {
    add(scores, Kind::call, {-1, -1, -1});
  }

  // NOLINTNEXTLINE(misc-no-recursion): it goes no deeper than `longest`.
  int place_of(const Term& x, int depth = 0) {
    if (const auto known = places_.find(&*x); known != places_.end()) return known->second;
    if (x->kind == Kind::constant) return add(x, x->kind, {-1, -1, -1});
    if (depth > longest || !is_inside(x)) return capture(x);
    if (x->kind == Kind::view || x->kind == Kind::applied)
      return places_[&*x] = place_of(x->operands[0], depth + 1);
    std::array operands = {-1, -1, -1};
    for (std::size_t i = 0; i < x->operands.size(); ++i)
      operands.at(i) = place_of(x->operands[i], depth + 1);
    return add(x, x->kind, operands);
  }

 private:
  static constexpr int longest = 1000;

  /// Whatever varies along only one side of the scores is small, and so is computed beforehand.
  [[nodiscard]] bool is_inside(const Term& x) const {
    const Dims& shape = x->shape;
    const int rank = shape.size();
    const bool is_large =
        shape == shape_ || (rank >= 2 && shape[rank - 1] > 1 && shape[rank - 2] > 1);
    switch (x->kind) {
      case Kind::view:
        return x->operands[0]->shape.size() <= rank && is_broadcast(*x);
      case Kind::applied:
        return x->application->checks.empty();
      case Kind::pointwise:
      case Kind::cast:
      case Kind::gate:
        return is_large;
      default:
        return false;
    }
  }

  static bool is_broadcast(const Node& view) {
    const Dims& source = view.operands[0]->shape;
    for (int a = source.size() - 1, b = view.shape.size() - 1; a >= 0; --a, --b) {
      if (source[a] != 1 && source[a] != view.shape[b]) return false;
    }
    return view.map == IndexMap::broadcast(view.shape, source);
  }

  int capture(const Term& x) {
    Dims shape = x->shape;
    while (shape.size() < shape_.size()) shape = graph::with_new_axis(shape, 0);
    const bool is_number = x->kind == Kind::scalar;
    captures_.push_back(is_number ? x : graph::reshape(x, shape));
    return add(x, is_number ? Kind::scalar : Kind::input, {-1, -1, -1});
  }

  int add(const Term& x, Kind kind, const std::array<int, 3>& operands) {
    const Number value = kind == Kind::constant ? number_of(x->value, x->type) : Number{};
    instructions_.push_back({kind, x->type, x->storage, x->pointwise, operands, value});
    return places_[&*x] = static_cast<int>(instructions_.size()) - 1;
  }

  Dims shape_;
  std::vector<Instruction>& instructions_;
  std::vector<Term>& captures_;
  std::unordered_map<const Node*, int> places_;
};

ScoreFunction::ScoreFunction(const Term& scores, std::span<const Term> results,
                             std::vector<Term>& captures) {
  Cutter cutter(scores, instructions_, captures);
  for (const Term& result : results) results_.push_back(cutter.place_of(result));
}

ScoreFunction::ScoreFunction(std::span<const std::int64_t> attributes) {
  auto word = attributes.begin();
  const auto next = [&]<class T = int>() { return static_cast<T>(*word++); };
  for (int count = attributes.empty() ? 0 : next(); count > 0; --count) results_.push_back(next());
  while (word != attributes.end()) {
    instructions_.push_back({next.operator()<Kind>(),
                             next.operator()<DType>(),
                             next.operator()<DType>(),
                             next.operator()<Pointwise>(),
                             {next(), next(), next()},
                             std::bit_cast<Number>(*word++)});
  }
}

void ScoreFunction::append_to(Attributes& attributes) const {
  if (results_.empty()) return;
  const auto put = [&](auto... words) {
    (attributes.push_back(static_cast<std::int64_t>(words)), ...);
  };
  put(results_.size());
  for (const int result : results_) put(result);
  for (const auto& [kind, type, storage, pointwise, operands, value] : instructions_)
    put(kind, type, storage, pointwise, operands[0], operands[1], operands[2],
        std::bit_cast<std::int64_t>(value));
}

Term ScoreFunction::logits(const Term& scores, std::span<const Term> captures) const {
  std::vector<Term> terms;
  auto capture = captures.begin();
  for (const auto& [kind, type, storage, pointwise, operands, value] : instructions_) {
    if (kind == Kind::call) {
      terms.push_back(scores);
    } else if (kind == Kind::input || kind == Kind::scalar) {
      terms.push_back(graph::broadcast(*capture++, scores->shape));
    } else if (kind == Kind::constant) {
      const Scalar number = graph::is_real(type) ? Scalar(value.real) : Scalar(value.integer);
      terms.push_back(graph::broadcast(graph::constant(number, type), scores->shape));
    } else {
      Node node({.kind = kind,
                 .type = type,
                 .storage = storage,
                 .shape = scores->shape,
                 .pointwise = pointwise});
      for (const int operand : operands) {
        if (operand >= 0) node.operands.push_back(terms[operand]);
      }
      terms.emplace_back(std::move(node));
    }
  }
  return terms[results_.front()];
}

ScoreFunction ScoreFunction::with_slope(const Term& scores, std::vector<Term>& captures) const {
  const Term value = logits(scores, std::exchange(captures, {}));
  const Term ones = graph::broadcast(graph::constant(1, scores->type), scores->shape);
  const Term slope = Backpropagation({value}, {scores}).gradients({&ones, 1}).front();
  const std::array both = {value, slope ? slope : graph::constant(0, scores->type)};
  return {scores, both, captures};
}

Region ScoreFunction::region(std::span<const StridedArray> arrays,
                             std::span<const int> numbers) const {
  Region made{.inputs = {arrays.begin(), arrays.end()}};
  std::vector<int> steps;
  int array = 0;
  auto number = numbers.begin();
  for (const auto& [kind, type, storage, pointwise, operands, value] : instructions_) {
    Step step{.kind = Step::Kind::result,
              .type = type,
              .pointwise = pointwise,
              .through = storage,
              .constant = value};
    std::ranges::transform(operands, step.args.begin(),
                           [&](int x) { return x < 0 ? x : steps[x]; });
    if (kind == Kind::gate || (kind == Kind::cast && storage == made.steps[step.args[0]].type)) {
      steps.push_back(step.args[0]);
      continue;
    }
    if (kind == Kind::input) std::tie(step.kind, step.slot) = std::pair(Step::Kind::load, array++);
    if (kind == Kind::scalar)
      std::tie(step.kind, step.slot) = std::pair(Step::Kind::scalar, *number++);
    if (kind == Kind::constant) step.kind = Step::Kind::constant;
    if (kind == Kind::pointwise) step.kind = Step::Kind::pointwise;
    if (kind == Kind::cast) step.kind = Step::Kind::cast;
    steps.push_back(static_cast<int>(made.steps.size()));
    made.steps.push_back(step);
  }
  for (const int result : results_) made.outputs.push_back({{}, steps[result]});
  return made;
}

}  // namespace tilery::detail
