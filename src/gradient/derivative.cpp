#include "gradient/derivative.hpp"

#include <algorithm>
#include <map>

#include "gradient/backpropagate.hpp"
#include "gradient/saving.hpp"
#include "graph/expr.hpp"
#include "graph/promotion.hpp"
#include "graph/shortcuts.hpp"
#include "graph/terms.hpp"

namespace tilery::detail {
namespace {

Term term_of(const Argument& argument) {
  const auto* value = std::get_if<const Expr*>(&argument);
  return value != nullptr ? ExprParts::term(**value) : Term();
}

class Forward final : public Function {
 public:
  Forward(std::shared_ptr<const Function> function, std::span<const Term> statistics)
      : Function(function->name()),
        function_(std::move(function)),
        statistics_(statistics, {.checks = true}) {}

  [[nodiscard]] std::vector<Expr> trace(std::span<const Argument> arguments) const override {
    std::vector<Expr> results = function_->trace(arguments);
    // These repeat nodes of the results, and are shared with them when the graph is numbered.
    const std::vector<Term> terms = rebuilt(statistics_, [&](int node) {
      const Graph::Vertex& leaf = statistics_.nodes[node];
      return leaf.slot < 0 ? Term() : graph::convert(term_of(arguments[leaf.slot]), leaf.type);
    });
    for (const int node : statistics_.outputs) {
      results.push_back(ExprParts::make(terms[node], terms[node]->storage));
    }
    return results;
  }

  [[nodiscard]] std::string argument_name(std::size_t index, std::size_t count) const override {
    return function_->argument_name(index, count);
  }
  [[nodiscard]] bool is_row_major(std::size_t result) const override {
    return function_->is_row_major(result);
  }

 private:
  std::shared_ptr<const Function> function_;
  Graph statistics_;
};

class Backward final : public Function {
 public:
  /// A term of the forward pass, and the argument here that holds its value.
  using Saved = std::vector<std::pair<Term, int>>;

  Backward(const std::string& name, Backpropagation pass, std::vector<Term> inputs, Saved saved,
           std::size_t read_count)
      : Function(name + " backward"),
        pass_(std::move(pass)),
        inputs_(std::move(inputs)),
        saved_(std::move(saved)),
        read_count_(read_count) {}

  [[nodiscard]] std::vector<Expr> trace(std::span<const Argument> arguments) const override {
    std::vector<Term> cotangents;
    for (const Argument& x : arguments.subspan(read_count_)) cotangents.push_back(term_of(x));
    std::vector<Term> roots = pass_.gradients(cotangents);
    for (std::size_t i = 0; i < roots.size(); ++i) {
      if (!roots[i])
        roots[i] = graph::zeros(inputs_[i] ? inputs_[i]->shape : Dims(), DType::float32);
    }
    for (const auto& [term, slot] : saved_) roots.push_back(term);

    const Graph graph(roots);
    std::vector<Term> known(graph.nodes.size());
    auto node = graph.outputs.begin() + std::ssize(inputs_);
    for (const auto& [term, slot] : saved_) {
      known[*node++] = graph::convert(term_of(arguments[slot]), term->type);
    }
    const std::vector<Term> terms = rebuilt(graph, [&](int index) { return known[index]; });
    std::vector<Expr> gradients;
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (!inputs_[i]) continue;
      gradients.push_back(ExprParts::make(terms[graph.outputs[i]], inputs_[i]->storage));
    }
    return gradients;
  }

 private:
  Backpropagation pass_;
  std::vector<Term> inputs_;  ///< Empty for each that is not reached.
  Saved saved_;
  std::size_t read_count_;
};

}  // namespace

Derivative differentiate(const std::shared_ptr<const Function>& function,
                         std::span<const Argument> leaves, std::span<const int> wanted,
                         bool arguments_only) {
  std::vector<Term> inputs;
  for (const int slot : wanted) inputs.push_back(term_of(leaves[slot]));
  // Reductions of nothing are folded to constants, which PyTorch still differentiates.
  const bool any_empty =
      std::ranges::any_of(inputs, [](const Term& x) { return element_count(x->shape) == 0; });

  std::vector<Term> roots;
  std::vector<DType> dtypes;
  for (const Expr& result : function->trace(leaves)) {
    roots.push_back(ExprParts::term(result));
    dtypes.push_back(result.dtype());
  }
  roots = graph::with_shortcuts(std::move(roots));
  Backpropagation pass(roots, inputs);

  Derivative derivative;
  const std::int64_t later = unique_id();
  std::vector<Term> cotangents;
  for (std::size_t i = 0; i < roots.size(); ++i) {
    const bool varies = pass.varies(roots[i]) || (any_empty && graph::is_real(dtypes[i]));
    derivative.varies.push_back(varies);
    cotangents.push_back(
        varies ? graph::input(later, static_cast<int>(i), roots[i]->shape, dtypes[i]) : Term());
  }
  const std::vector<Term> gradients = pass.gradients(cotangents);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (gradients[i]) roots.push_back(gradients[i]);
    if (gradients[i] || any_empty) {
      derivative.reached.push_back(wanted[i]);
    } else {
      inputs[i] = {};
    }
  }

  // With the checks, so that saved values are the very nodes of the forward pass.
  const Graph graph(roots, {.checks = true});
  const Saving saving = choose_saving(graph, dtypes, arguments_only);
  const std::vector<Term> terms = rebuilt(graph, [](int /*node*/) { return Term(); });
  Backward::Saved saved;
  std::map<std::size_t, int> slots;
  const auto save = [&](int node, std::size_t position) {
    const auto [known, fresh] = slots.try_emplace(position, slots.size());
    if (fresh) derivative.reads.push_back(static_cast<int>(position));
    saved.emplace_back(terms[node], known->second);
  };
  for (const int node : saving.leaves) {
    if (graph.nodes[node].trace != later) save(node, graph.nodes[node].slot);
  }
  for (const int node : saving.results) {
    std::size_t result = 0;
    while (graph.outputs[result] != node || dtypes[result] != terms[node]->storage) ++result;
    save(node, leaves.size() + result);
  }
  std::vector<Term> statistics;
  for (const int node : saving.statistics) {
    save(node, leaves.size() + dtypes.size() + statistics.size());
    statistics.push_back(terms[node]);
  }

  derivative.forward =
      statistics.empty() ? function : std::make_shared<const Forward>(function, statistics);
  derivative.backward = std::make_shared<const Backward>(
      function->name(), std::move(pass), std::move(inputs), std::move(saved), slots.size());
  return derivative;
}

}  // namespace tilery::detail
