#include "gradient/backpropagate.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "gradient/cotangents.hpp"
#include "gradient/products.hpp"
#include "gradient/rules.hpp"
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
  if (!graph::is_real(node.type)) return {};
  if (node.kind == Kind::gate) return all.first(all.size() - 1);
  return node.kind == Kind::applied ? all.first(1) : all;
}

/// Of any node but a view or a concatenation.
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
      return graph::lookup_vjp(y, g);
    case Kind::matmul:
      return graph::matmul_vjp(y, operand, g);
    case Kind::convolution:
    case Kind::attention:
      throw_error(Error::Kind::runtime, y->kind == Kind::attention ? "attention" : "conv2d",
                  " has no gradient, but one of its operands requires it; turn gradients off ",
                  "around it, or detach them");
    case Kind::cast:
      return graph::convert(g, x->type);
    case Kind::reshape:
      return graph::reshape(g, x->shape);
    case Kind::gate:
      return graph::select(y->operands[1], g, 0);
    case Kind::applied:
      // Unfused, the cotangent of a 16-bit result would be a 16-bit array too.
      return size_of(y->application->dtype) == 2 ? graph::cast(g, y->application->dtype) : g;
    default:
      throw_error(Error::Kind::runtime, "a kernel that is not a graph has no derivative");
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
      if (std::ranges::none_of(operands, [&](const Term& x) { return varies(x); })) continue;
      varying_.insert(&*term);
      order_.push_back(term);
    }
  }
}

std::vector<Term> Backpropagation::gradients(std::span<const Term> cotangents) const {
  std::unordered_map<const Node*, graph::Cotangents> sums;
  for (std::size_t i = 0; i < results_.size(); ++i) {
    if (!cotangents[i]) continue;
    sums[&*results_[i]].add(graph::convert(cotangents[i], results_[i]->type));
  }
  for (const Term& y : std::views::reverse(order_)) {
    const Term g = sums[&*y].total(y->shape);
    if (!g) continue;
    const std::span<const Term> operands = reached_from(*y);
    std::int64_t end = 0;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const std::int64_t start = end;
      if (y->kind == Kind::concat) end += operands[i]->shape[y->axis];
      if (!varies(operands[i])) continue;
      graph::Cotangents& sum = sums[&*operands[i]];
      if (y->kind == Kind::view) {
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
