#include "gradient/saving.hpp"

#include <algorithm>

#include "graph/liveness.hpp"

namespace tilery::detail {
namespace {

using Kind = Operation::Kind;

/// In an order that makes a pointwise node the greatest of its operands.
enum class Size : std::uint8_t { uniform, statistic, full };

constexpr std::int64_t least_statistic_share = 32;

std::vector<Size> sizes_of(const Graph& graph) {
  std::int64_t largest = 0;
  for (const Graph::Vertex& node : graph.nodes)
    largest = std::max(largest, element_count(node.shape));
  std::vector<Size> sizes;
  // A group's statistic is still one when it is repeated for each of the group's channels.
  const auto repeats_statistic = [&](const Graph::Vertex& node) {
    const Graph::Vertex& source = graph.nodes[node.operands[0]];
    return source.kind == Kind::view && sizes[source.operands[0]] == Size::statistic &&
           element_count(node.shape) <= largest / least_statistic_share;
  };
  for (const Graph::Vertex& node : graph.nodes) {
    Size operands = Size::uniform;
    for (const int operand : node.operands) operands = std::max(operands, sizes[operand]);
    switch (node.kind) {
      case Kind::scalar:
      case Kind::constant:
      case Kind::length:
      case Kind::pointwise:
      case Kind::cast:
      case Kind::bitcast:
        sizes.push_back(operands);
        break;
      case Kind::view:
        sizes.push_back(operands == Size::uniform ? operands : Size::full);
        break;
      case Kind::reshape:
        sizes.push_back(repeats_statistic(node) ? Size::statistic : Size::full);
        break;
      default:
        sizes.push_back(node.kind == Kind::reduce ? Size::statistic : Size::full);
    }
  }
  return sizes;
}

/// Whether each node is a result of a call, or the cast that rounds one. The backward pass meets
/// the cast first, and so saves the narrow value.
std::vector<bool> costly_nodes(const Graph& graph) {
  std::vector<bool> unrounded;
  std::vector<bool> costly;
  for (const Graph::Vertex& node : graph.nodes) {
    const bool called = node.kind == Kind::call || node.kind == Kind::result;
    const bool follows = std::ranges::any_of(node.operands, [&](int x) { return unrounded[x]; });
    const bool passes = follows && (node.is_view() || node.kind == Kind::pointwise);
    unrounded.push_back((called && node.storage == node.type) || passes);
    costly.push_back(called || (follows && node.kind == Kind::cast && size_of(node.storage) == 2));
  }
  return costly;
}

/// What `roots` depend on, with nothing from behind a node that `stops`.
std::vector<bool> reach(const Graph& graph, std::span<const int> roots, const auto& stops) {
  return live_items(graph.nodes.size(), roots, [&](int node) {
    return stops(node) ? std::span<const int>() : graph.nodes[node].operands;
  });
}

std::int64_t bytes_of(const Graph& graph, const Saving& saving, std::span<const Size> sizes) {
  std::int64_t bytes = 0;
  for (const std::vector<int>* nodes : {&saving.leaves, &saving.results, &saving.statistics}) {
    for (const int node : *nodes) {
      if (nodes == &saving.statistics && sizes[node] != Size::full) continue;
      bytes += element_count(graph.nodes[node].shape) * size_of(graph.nodes[node].storage);
    }
  }
  return bytes;
}

}  // namespace

Saving choose_saving(const Graph& graph, std::span<const DType> result_dtypes, bool leaves_only) {
  const auto results = std::span(graph.outputs).first(result_dtypes.size());
  const auto gradients = std::span(graph.outputs).subspan(results.size());
  const std::vector<Size> sizes = sizes_of(graph);
  const std::vector<bool> costly = costly_nodes(graph);
  std::vector<bool> forward = reach(graph, results, [](int /*node*/) { return false; });
  // A call of the forward pass also gives the results that only the backward pass reads.
  for (std::size_t node = 0; node < forward.size(); ++node) {
    if (graph.nodes[node].kind == Kind::result)
      forward[node] = forward[graph.nodes[node].operands[0]];
  }
  std::vector<bool> exact(graph.nodes.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Graph::Vertex& node = graph.nodes[results[i]];
    if (node.storage == result_dtypes[i] && node.slot < 0) exact[results[i]] = true;
  }

  const auto attempt = [&](bool with_results) {
    Saving saving;
    reach(graph, gradients, [&](int node) {
      const bool worth_saving = sizes[node] == Size::statistic || costly[node];
      if (graph.nodes[node].slot >= 0) {
        saving.leaves.push_back(node);
      } else if (with_results && exact[node] && sizes[node] == Size::full) {
        saving.results.push_back(node);
      } else if (!leaves_only && forward[node] && worth_saving) {
        saving.statistics.push_back(node);
      } else {
        return false;
      }
      return true;
    });
    return saving;
  };
  Saving without = attempt(false);
  if (leaves_only) return without;
  // A result is worth reading if it takes the place of as many bytes of inputs.
  Saving with = attempt(true);
  return bytes_of(graph, with, sizes) <= bytes_of(graph, without, sizes) ? with : without;
}

std::vector<Term> rebuilt(const Graph& graph, const std::function<Term(int node)>& replacement) {
  std::vector<Term> terms;
  for (const Graph::Vertex& node : graph.nodes) {
    Term term = replacement(static_cast<int>(terms.size()));
    if (!term) {
      std::vector<Term> operands;
      for (const int operand : node.operands) operands.push_back(terms[operand]);
      term = Term(Node(node, std::move(operands)));
    }
    terms.push_back(std::move(term));
  }
  return terms;
}

}  // namespace tilery::detail
