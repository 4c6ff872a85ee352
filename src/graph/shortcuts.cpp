#include "graph/shortcuts.hpp"

#include <algorithm>
#include <span>
#include <unordered_map>
#include <unordered_set>

namespace tilery::detail::graph {
namespace {

using Nodes = std::unordered_set<const Node*>;

const Shortcut* shortcut_of(const Node& node) {
  return node.application && node.application->shortcut.result ? &node.application->shortcut
                                                               : nullptr;
}

/// What a node's value is made from, if the shortcuts of those in `taken` are taken.
std::span<const Term> sources_of(const Node& node, const Nodes& taken) {
  if (taken.contains(&node)) return {&shortcut_of(node)->result, 1};
  return std::span(node.operands).first(node.application ? 1 : node.operands.size());
}

/// All that the results are made from, each node after its sources.
std::vector<const Node*> needed_by(std::span<const Term> results, const Nodes& taken) {
  std::vector<const Node*> order;
  Nodes seen;
  std::vector<std::span<const Term>> path = {results};
  while (!path.empty()) {
    if (path.back().empty()) {
      path.pop_back();
      if (path.empty()) break;
      order.push_back(&*path.back().front());
    } else if (const Node& node = *path.back().front(); seen.insert(&node).second) {
      path.push_back(sources_of(node, taken));
      continue;
    }
    path.back() = path.back().subspan(1);
  }
  return order;
}

}  // namespace

std::vector<Term> with_shortcuts(std::vector<Term> results) {
  Nodes taken;
  for (const Node* node : needed_by(results, {})) {
    const Shortcut* shortcut = shortcut_of(*node);
    if (shortcut == nullptr) continue;
    taken.insert(node);
    if (std::ranges::count(needed_by(results, taken), &*shortcut->avoided) != 0) taken.erase(node);
  }
  if (taken.empty()) return results;

  std::unordered_map<const Node*, Term> changed;
  const auto update = [&](Term& term) {
    const auto found = changed.find(&*term);
    if (found != changed.end()) term = found->second;
    return found != changed.end();
  };
  for (const Node* node : needed_by(results, taken)) {
    std::vector<Term> operands = node->operands;
    bool differs = taken.contains(node);
    if (differs) operands[0] = shortcut_of(*node)->result;
    for (Term& operand : operands) differs |= update(operand);
    if (differs) changed.emplace(node, Term(Node(*node, std::move(operands))));
  }
  std::ranges::for_each(results, update);
  return results;
}

}  // namespace tilery::detail::graph
