#include "gradient/backpropagate.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "gradient/cotangents.hpp"
#include "gradient/rules.hpp"
#include "graph/family.hpp"
#include "graph/own_gradient.hpp"
#include "graph/promotion.hpp"
#include "graph/terms.hpp"
#include "graph/views.hpp"
#include "runtime/message.hpp"

namespace tilery::detail {
namespace {

using Kind = Operation::Kind;

/// The operands that a cotangent can reach.
std::span<const Term> reached_from(const Node& node) {
  const std::span<const Term> all = node.operands;
  // A call may have a float among its other results.
  if (node.kind == Kind::call) return all;
  if (!graph::is_real(node.type) || node.kind == Kind::bitcast) return {};
  if (graph::OwnGradient::of(node) != nullptr) return all.subspan(1);
  if (node.kind == Kind::gate) return all.first(all.size() - 1);
  return node.kind == Kind::applied ? all.first(1) : all;
}

/// The cotangent that `y` hands to one operand. Views, concatenations and calls are served apart.
Term vjp_of(const Term& y, std::size_t operand, const Term& g) {
  const Term& x = y->operands[operand];
  switch (y->kind) {
    case Kind::pointwise:
      return graph::pointwise_vjp(y, operand, g);
    case Kind::reduce:
      return graph::reduction_vjp(y, g);
    case Kind::scan:
      return graph::scan_vjp(y, g);
    case Kind::lookup:
      return y->family->vjp(y, {&g, 1}).front();
    case Kind::cast:
      return graph::convert(g, x->type);
    case Kind::reshape:
      return graph::reshape(g, x->shape);
    case Kind::gate:
      return graph::select(y->operands[1], g, 0);
    default:
      // Unfused, the cotangent of an operator's 16-bit result would be a 16-bit array too.
      return size_of(y->application->dtype) == 2 ? graph::cast(g, y->application->dtype) : g;
  }
}

}  // namespace

Backpropagation::Backpropagation(std::vector<Term> results, std::vector<Term> inputs)
    : results_(std::move(results)), inputs_(std::move(inputs)) {
  for (const Term& input : inputs_) varying_.insert(&*input);
  std::unordered_set<const Node*> seen;
  std::vector<std::pair<const Term*, std::size_t>> path;
  const auto enter = [&](const Term& term) {
    if (seen.insert(&*term).second) path.emplace_back(&term, 0);
  };
  for (const Term& result : results_) {
    for (enter(result); !path.empty();) {
      const Term& term = *path.back().first;
      const std::span<const Term> operands = reached_from(*term);
      if (path.back().second < operands.size()) {
        enter(operands[path.back().second++]);
        continue;
      }
      path.pop_back();
      const auto moves = [&](const Term& x) {
        return term->kind == Kind::result ? varying_.contains(&*x) : varies(x);
      };
      if (std::ranges::none_of(operands, moves)) continue;
      varying_.insert(&*term);
      order_.push_back(term);
    }
  }
}

bool Backpropagation::varies(const Term& term) const {
  return graph::is_real(term->type) && varying_.contains(&*term);
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as families are made of one another.
std::vector<Term> Backpropagation::through_call(const Term& call,
                                                std::span<const Term> cotangents) const {
  const Family& family = *call->family;
  if (auto own = family.vjp(call, cotangents); !own.empty()) return own;
  // A gate keeps the inner pass from looking behind an operand, and two equal operands apart.
  std::vector<Term> operands = call->operands;
  std::ranges::transform(operands, operands.begin(), graph::detached);
  std::vector<Term> results = family.decompose(operands, call->attributes);
  if (results.empty()) throw_error(Error::Kind::runtime, family.name(), " has no gradient");
  return Backpropagation(std::move(results), std::move(operands)).gradients(cotangents);
}

// NOLINTNEXTLINE(misc-no-recursion): see through_call.
std::vector<Term> Backpropagation::gradients(std::span<const Term> cotangents) const {
  std::unordered_map<const Node*, graph::Cotangents> sums;
  std::unordered_map<const Node*, std::vector<Term>> of_calls;  // One for each result.
  const auto cotangents_of = [&](const Term& call) -> std::vector<Term>& {
    std::vector<Term>& known = of_calls[&*call];
    if (known.empty()) known.resize(call->family->results(call->operands, call->attributes).size());
    return known;
  };
  for (std::size_t i = 0; i < results_.size(); ++i) {
    if (!cotangents[i]) continue;
    sums[&*results_[i]].add(graph::convert(cotangents[i], results_[i]->type));
  }
  for (const Term& y : std::views::reverse(order_)) {
    const Term g = sums[&*y].total(y->shape);
    if (g && y->kind == Kind::result) cotangents_of(y->operands[0])[y->axis] = g;
    if (g && y->kind == Kind::call) cotangents_of(y)[0] = g;
    if (of_calls.contains(&*y)) {
      const std::vector<Term> each = through_call(y, cotangents_of(y));
      for (std::size_t i = 0; i < each.size(); ++i) {
        if (each[i] && varies(y->operands[i])) sums[&*y->operands[i]].add(each[i]);
      }
    }
    if (!g || y->kind == Kind::result || y->kind == Kind::call) continue;
    const std::span<const Term> operands = reached_from(*y);
    const auto* own = graph::OwnGradient::of(*y);
    const std::vector<Term> ruled = own != nullptr ? own->rule(g) : std::vector<Term>();
    std::int64_t end = 0;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const std::int64_t start = end;
      if (y->kind == Kind::concat) end += operands[i]->shape[y->axis];
      if (!varies(operands[i])) continue;
      graph::Cotangents& sum = sums[&*operands[i]];
      if (own != nullptr) {
        sum.add(ruled[i]);
      } else if (y->kind == Kind::view) {
        sum.add_through(y, g);
      } else {
        sum.add(y->kind == Kind::concat ? graph::slice(g, y->axis, start, end, 1)
                                        : vjp_of(y, i, g));
      }
    }
  }
  std::vector<Term> totals;
  for (const Term& input : inputs_) totals.push_back(sums[&*input].total(input->shape));
  return totals;
}

}  // namespace tilery::detail
