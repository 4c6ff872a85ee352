// Weighs computing each value again against storing it, in one pass from the inputs.
//
// A value's sources are the stored values that it would be computed from. Suppose two kernels read
// it. To compute it in both reads its sources twice, and first writes those that nothing else
// needs. To store it reads the other sources once, writes it, and reads it twice.
#include <algorithm>
#include <iterator>

#include "graph/family.hpp"
#include "plan/analysis.hpp"

namespace tilery::detail {
namespace {

using Kind = Operation::Kind;
using Repeat = NodeCost::Repeat;

/// More than this is not done twice. The bound is also what keeps planning linear.
constexpr int most_repeated_work = 48;
/// A concatenation in its reader loads all of its parts for each element, and keeps one.
constexpr int most_streams = 4;
/// What a GPU moves in the two microseconds that another kernel costs.
constexpr std::int64_t launch_bytes = 4 << 20;

/// The functions that take a GPU tens of instructions.
bool is_slow(const Graph::Vertex& node) {
  const Pointwise f = node.pointwise;
  return node.kind == Kind::pointwise &&
         (f == Pointwise::sin || f == Pointwise::cos || f == Pointwise::pow);
}

/// What it would take to compute a node again.
struct Recipe {
  std::vector<int> sources = {};   ///< In order.
  std::int64_t private_bytes = 0;  ///< Of the sources that are stored only for this node.
  int work = 0;                    ///< Its nodes, each as often as it is used.
  bool is_slow = false;
  int streams = 0;  ///< The parts that a concatenation in it loads.
  int call = -1;    ///< The latest that all of the private sources could be an epilogue of.
};

class Weigher {
 public:
  Weigher(const Graph& graph, std::span<const NodeLayout> layouts)
      : graph_(graph),
        layouts_(layouts),
        users_(layouts.size()),
        is_rounded_(layouts.size()),
        costs_(layouts.size()) {
    for (const int output : graph.outputs) users_[output] = 2;
    for (const Graph::Vertex& node : graph.nodes) {
      for (std::size_t i = 0; i < node.operands.size(); ++i) {
        if (i == 0 || node.operands[i] != node.operands[i - 1]) ++users_[node.operands[i]];
      }
    }
    for (auto index = std::ssize(graph.nodes) - 1; index >= 0; --index) {
      const Graph::Vertex& node = graph.nodes[index];
      const bool rounds = node.kind == Kind::cast
                              ? size_of(node.storage) <= 2
                              : node.kind == Kind::pointwise && is_rounded_[index];
      for (const int operand : node.operands) is_rounded_[operand] = rounds && users_[operand] == 1;
    }
  }

  std::vector<NodeCost> run() && {
    for (int node = 0; node < std::ssize(costs_); ++node) recipes_.push_back(weigh(node));
    return std::move(costs_);
  }

 private:
  [[nodiscard]] std::int64_t bytes_of(int node) const {
    if (const auto& memory = layouts_[node].memory) return memory->bytes();
    return element_count(graph_.nodes[node].shape) * size_of(graph_.nodes[node].storage);
  }

  [[nodiscard]] Recipe joined(const Graph::Vertex& node) const {
    Recipe recipe{.work = 1, .is_slow = is_slow(node)};
    for (std::size_t i = node.kind == Kind::lookup ? 1 : 0; i < node.operands.size(); ++i) {
      const int operand = node.operands[i];
      const Recipe& theirs = recipes_[operand];
      recipe.work = std::min(recipe.work + theirs.work, most_repeated_work + 1);
      recipe.is_slow |= theirs.is_slow;
      recipe.streams =
          node.kind != Kind::concat
              ? std::max(recipe.streams, theirs.streams)
              : recipe.streams + std::max(theirs.streams, theirs.sources.empty() ? 0 : 1);
      if (recipe.work > most_repeated_work || recipe.streams > most_streams) continue;
      std::vector<int> both;
      std::ranges::set_union(recipe.sources, theirs.sources, std::back_inserter(both));
      recipe.sources = std::move(both);
      const bool same_size =
          element_count(graph_.nodes[operand].shape) == element_count(node.shape);
      if (users_[operand] > 1 || !same_size || (i > 0 && operand == node.operands[i - 1])) continue;
      // An epilogue spares only its own call's result a trip through memory.
      if (recipe.call >= 0 && theirs.call > recipe.call) recipe.private_bytes = 0;
      if (theirs.call < 0 || theirs.call >= recipe.call)
        recipe.private_bytes += theirs.private_bytes;
      recipe.call = std::max(recipe.call, theirs.call);
    }
    return recipe;
  }

  /// Fills in the node's cost, and gives the recipe that its users start from.
  Recipe weigh(int index) {
    const Graph::Vertex& node = graph_.nodes[index];
    NodeCost& cost = costs_[index];
    if (layouts_[index].memory) return {.sources = {index}};
    for (const int operand : node.operands) {
      cost.latest_call = std::max(cost.latest_call, costs_[operand].latest_call);
      if (costs_[operand].row_length == 0) continue;
      cost.row_length = costs_[operand].row_length;
      cost.runs_across = costs_[operand].runs_across;
    }
    if (node.kind == Kind::reduce && element_count(node.shape) != 0) {
      const std::int64_t length =
          element_count(graph_.nodes[node.operands[0]].shape) / element_count(node.shape);
      // A softmax's sum follows its maximum, and the two are best found in the kernel that uses
      // them.
      const bool is_alone =
          node.reduction == Reduction::sum && (cost.row_length != length || cost.runs_across);
      const Dims& strides = layouts_[node.operands[0]].strides;
      cost.row_length = length;
      cost.runs_across = false;
      for (int axis = 0; axis < strides.size(); ++axis)
        cost.runs_across |= is_alone && strides[axis] == 1 && node.shape[axis] > 1;
    }
    if (node.kind == Kind::call) {
      cost = {.repeat = Repeat::nowhere, .latest_call = index, .rounded = index};
      if (!node.family->traits.takes_epilogue) return {.sources = {index}};
      return {.sources = {index}, .private_bytes = bytes_of(index), .call = index};
    }
    if (node.kind == Kind::reduce || node.kind == Kind::scan || node.kind == Kind::result) {
      cost.repeat = Repeat::nowhere;
      return {.sources = {index}};
    }

    Recipe recipe = joined(node);
    cost.draws = node.kind == Kind::pointwise && node.pointwise == Pointwise::philox;
    for (const int operand : node.operands) {
      // What was drawn beside an earlier call has been stored since.
      const NodeCost& own = costs_[operand];
      cost.draws |= own.draws && (own.latest_call < 0 || own.latest_call == cost.latest_call);
    }
    cost.work = recipe.work;
    cost.is_slow = recipe.is_slow;
    if (node.is_view()) return recipe;
    if (cost.draws || !has_epilogue_form(node.kind)) recipe.call = -1;
    // A rounded product that is widened again, as for a float32 residual, is better left to the
    // norm that reads it: an epilogue would move more bytes, and hide none of them.
    if (recipe.call >= 0 && bytes_of(index) > recipe.private_bytes && !is_rounded_[index])
      recipe.call = -1;
    if (node.kind == Kind::cast && recipe.sources.size() == 1) {
      const int source = recipe.sources[0];
      const Kind kind = graph_.nodes[source].kind;
      const bool folds = kind == Kind::reduce || kind == Kind::scan;
      if (folds && users_[source] == 1 && bytes_of(index) < bytes_of(source) &&
          element_count(node.shape) == element_count(graph_.nodes[source].shape)) {
        cost.rounds = source;
      }
    }
    std::int64_t read = 0;
    for (const int source : recipe.sources) read += bytes_of(source);
    cost.is_heavier = recipe.sources.size() > 2 && read > bytes_of(index);
    const std::int64_t saved = read + (2 * recipe.private_bytes) - (3 * bytes_of(index));
    // A reader of interleaved parts would have to split its axes, and load every part.
    if (node.kind == Kind::concat && !node.attributes.empty()) {
      cost.repeat = Repeat::nowhere;
      return {.sources = {index}};
    }
    const bool too_dear = recipe.work > most_repeated_work || recipe.streams > most_streams;
    if (too_dear || (recipe.private_bytes > 0 && saved >= 0)) {
      cost.repeat = Repeat::nowhere;
      cost.epilogue_of = recipe.call;
      if (recipe.call >= 0 && costs_[recipe.call].rounded == recipe.call &&
          bytes_of(index) < bytes_of(recipe.call)) {
        costs_[recipe.call].rounded = index;
      }
      return {.sources = {index}, .private_bytes = bytes_of(index), .call = recipe.call};
    }
    // The first kernel can store the value as it goes, and then never reads it. Within one kernel,
    // the sources of a neighbouring element are in the cache.
    if (saved + bytes_of(index) > launch_bytes) cost.repeat = Repeat::in_one_kernel;
    return recipe;
  }

  static bool has_epilogue_form(Kind kind) {
    return kind == Kind::pointwise || kind == Kind::cast || kind == Kind::bitcast;
  }

  const Graph& graph_;
  std::span<const NodeLayout> layouts_;
  std::vector<int> users_;
  std::vector<bool> is_rounded_;  ///< Whether a node is only a step towards one narrow value.
  std::vector<NodeCost> costs_;
  std::vector<Recipe> recipes_;
};

}  // namespace

std::vector<NodeCost> costs_of(const Graph& graph, std::span<const NodeLayout> layouts) {
  return Weigher(graph, layouts).run();
}

}  // namespace tilery::detail
