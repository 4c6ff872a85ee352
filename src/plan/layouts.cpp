// Chooses the strides of each value. A pass from the inputs gives PyTorch's. A pass from the
// outputs then hands the strides that each call prefers, its wishes, back to the values that it
// reads. Last, the first pass runs again with those wishes granted.
#include <algorithm>
#include <cstdlib>
#include <utility>

#include <tilery/core/arithmetic.hpp>

#include "graph/family.hpp"
#include "graph/memory_order.hpp"
#include "plan/analysis.hpp"
#include "runtime/strides.hpp"

namespace tilery::detail {
namespace {

using Kind = Operation::Kind;
using Wishes = std::vector<std::optional<Dims>>;

StridedArray array_of(const Graph& graph, std::span<const NodeLayout> layouts, int node) {
  return {graph.nodes[node].storage, graph.nodes[node].shape, layouts[node].strides};
}

NodeLayout layout_of_view(const Graph::Vertex& node, int index, const Dims& source_shape,
                          NodeLayout layout) {
  std::int64_t moved = 0;
  if (node.kind == Kind::view) {
    moved = node.map.offset(layout.strides);
    layout.strides = node.map.strides(layout.strides);
  } else if (const auto strides = reshaped_strides(source_shape, layout.strides, node.shape)) {
    layout.strides = *strides;
  } else {
    return {{}, row_major_strides(node.shape), index};
  }
  layout.offset += moved;
  if (layout.memory) {
    layout.memory->shape = node.shape;
    layout.memory->strides = layout.strides;
    layout.memory->offset += moved;
  }
  return layout;
}

/// Whether a node's operands have its axes, so that it inherits their order and they its wish.
bool has_operands_axes(Kind kind) {
  return kind != Kind::lookup && kind != Kind::call && kind != Kind::result;
}

Dims inherited_strides(const Graph& graph, const Graph::Vertex& node,
                       std::span<const NodeLayout> earlier) {
  if (node.kind == Kind::call) {
    return node.family->result_strides(node.shape, array_of(graph, earlier, node.operands[0]));
  }
  if (node.kind == Kind::result) {
    const Graph::Vertex& call = graph.nodes[node.operands[0]];
    if (const int like = call.family->operand_like(node.axis); like >= 0)
      return call.family->result_strides(node.shape, array_of(graph, earlier, call.operands[like]));
  }
  std::vector<Dims> orders;
  for (const int operand : node.operands) {
    if (has_operands_axes(node.kind)) orders.push_back(earlier[operand].strides);
  }
  if (node.kind != Kind::concat || node.attributes.empty())
    return compact_strides_like(node.shape, orders);
  // The parts are interleaved: their axis goes just inside the one before it.
  Dims merged = node.shape;
  merged[node.axis - 1] *= std::exchange(merged[node.axis], 1);
  Dims strides = compact_strides_like(merged, orders);
  strides[node.axis] = strides[node.axis - 1];
  strides[node.axis - 1] *= node.shape[node.axis];
  return strides;
}

std::vector<NodeLayout> lay_out(const Graph& graph, std::span<const StridedArray> arguments,
                                const Wishes& wishes) {
  std::vector<NodeLayout> layouts;
  layouts.reserve(graph.nodes.size());
  for (const Graph::Vertex& node : graph.nodes) {
    const int index = static_cast<int>(layouts.size());
    const int first = node.operands.empty() ? -1 : node.operands[0];
    if (node.kind == Kind::input) {
      StridedArray memory = arguments[node.slot];
      memory.buffer = node.slot;
      layouts.push_back({memory, memory.strides, index});
    } else if (node.is_view()) {
      layouts.push_back(layout_of_view(node, index, graph.nodes[first].shape, layouts[first]));
    } else if (node.kind == Kind::bitcast && layouts[first].memory) {
      StridedArray memory = *layouts[first].memory;
      memory.dtype = node.storage;
      layouts.push_back({memory, memory.strides, index});
    } else {
      layouts.push_back(
          {{}, wishes[index] ? *wishes[index] : inherited_strides(graph, node, layouts), index});
    }
  }
  return layouts;
}

/// TMA reads a matrix only if its rows are a multiple of 16 bytes apart, and any other is first
/// copied. Short rows are left dense, since a kernel can then write them as one long row.
Dims with_aligned_rows(const Graph::Vertex& node, Dims strides) {
  constexpr std::int64_t least_padded_row = 1024;
  // A tile's row of this length then lies in one line of the cache, rather than in two.
  constexpr int line_bytes = 128;
  for (int fast = 0; fast < strides.size(); ++fast) {
    const std::int64_t row = node.shape[fast];
    if (strides[fast] != 1 || row < least_padded_row) continue;
    const int bytes = size_of(node.storage);
    const bool is_aligned = row * bytes % 16 == 0;
    const std::int64_t pitch = is_aligned ? row : round_up<std::int64_t>(row, line_bytes / bytes);
    for (std::int64_t& stride : strides) stride = stride > 1 ? stride / row * pitch : stride;
  }
  return strides;
}

class Wisher {
 public:
  Wisher(const Graph& graph, std::span<const NodeLayout> eager)
      : graph_(graph), eager_(eager), wishes_(eager.size()), firm_(eager.size()) {}

  Wishes run() && {
    for (int node = static_cast<int>(eager_.size()) - 1; node >= 0; --node) visit(node);
    return std::move(wishes_);
  }

 private:
  void visit(int index) {
    const Graph::Vertex& node = graph_.nodes[index];
    std::optional<Dims>& own = wishes_[index];
    if (own && node.kind == Kind::call &&
        !node.family->writes_well({node.storage, node.shape, *own})) {
      own.reset();
    }
    if (node.kind == Kind::call) return wish_for_operands(node);
    if (node.kind == Kind::result) own.reset();
    if (node.kind == Kind::pointwise) wish_for_tables(node, own.value_or(eager_[index].strides));
    // A reduction reads the same way whatever becomes of its few results.
    if (!own || *own == eager_[index].strides || node.kind == Kind::reduce) return;
    for (const int operand : node.operands) {
      if (has_operands_axes(node.kind)) wish(operand, *own, false);
    }
  }

  /// A small value that is broadcast, such as a rotary table, had better lie as its reader does.
  void wish_for_tables(const Graph::Vertex& node, const Dims& strides) {
    constexpr std::int64_t least_repeats = 8;
    for (const int operand : node.operands) {
      const Dims& shape = graph_.nodes[eager_[operand].base].shape;
      if (squeezed(shape).size() > 1 &&
          least_repeats * element_count(shape) <= element_count(node.shape))
        wish(operand, strides, false);
    }
  }

  void wish_for_operands(const Graph::Vertex& call) {
    const std::vector<int> operands = array_operands(graph_, call);
    std::vector<StridedArray> arrays;
    for (const int operand : operands) arrays.push_back(array_of(graph_, eager_, operand));
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const int base = eager_[operands[i]].base;
      if (const std::optional<Dims> better = call.family->better_strides(arrays, i)) {
        wish(operands[i], *better, true);
      } else if (!firm_[base]) {
        // What suits the call now must not be changed for a reader that minds less.
        wishes_[base] = eager_[base].strides;
        firm_[base] = true;
      }
    }
  }

  /// Takes the wish through any views, to the value that would be stored.
  void wish(int index, Dims strides, bool firm) {
    for (; graph_.nodes[index].is_view(); index = graph_.nodes[index].operands[0]) {
      const Graph::Vertex& view = graph_.nodes[index];
      const Dims& source = graph_.nodes[view.operands[0]].shape;
      if (view.kind == Kind::reshape) {
        strides = reshaped_strides(view.shape, strides, source).value_or(row_major_strides(source));
        continue;
      }
      Dims before = Dims::filled(source.size(), 0);
      for (int axis = 0; axis < view.shape.size(); ++axis) {
        if (view.map.moves[axis].moves()) before[view.map.moves[axis].axis] = strides[axis];
      }
      strides = compact_strides_like(source, std::array{before, eager_[view.operands[0]].strides});
    }
    if (firm_[index] || (wishes_[index] && !firm)) return;
    wishes_[index] = compact_strides_like(graph_.nodes[index].shape, {&strides, 1});
    firm_[index] = firm;
  }

  const Graph& graph_;
  std::span<const NodeLayout> eager_;
  Wishes wishes_;
  std::vector<bool> firm_;  ///< Whether a call made the wish itself. The last one to run prevails.
};

}  // namespace

std::vector<int> array_operands(const Graph& graph, const Graph::Vertex& call) {
  std::vector<int> arrays(call.operands.begin() + (call.family->traits.updates_operand ? 1 : 0),
                          call.operands.end());
  std::erase_if(arrays, [&](int operand) { return graph.nodes[operand].kind == Kind::scalar; });
  return arrays;
}

std::vector<NodeLayout> eager_layouts(const Graph& graph, std::span<const StridedArray> arguments) {
  return lay_out(graph, arguments, Wishes(graph.nodes.size()));
}

std::vector<NodeLayout> chosen_layouts(const Graph& graph, std::span<const StridedArray> arguments,
                                       std::span<const NodeLayout> eager, bool pads) {
  Wishes wishes = Wisher(graph, eager).run();
  for (const Graph::Vertex& call : graph.nodes) {
    if (!pads || call.kind != Kind::call || !call.family->traits.takes_epilogue) continue;
    for (const int operand : array_operands(graph, call)) {
      const int base = eager[operand].base;
      const Graph::Vertex& node = graph.nodes[base];
      if (!wishes[base] || !has_operands_axes(node.kind)) continue;
      wishes[base] = with_aligned_rows(node, compact_strides_like(node.shape, {&*wishes[base], 1}));
    }
  }
  return lay_out(graph, arguments, wishes);
}

}  // namespace tilery::detail
