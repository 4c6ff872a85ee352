// Takes a placement back through a concatenation, a permutation, a reshape or a bitcast.
#include "plan/forwarding.hpp"

#include "graph/promotion.hpp"
#include "runtime/strides.hpp"

namespace tilery::detail {
namespace {

using Kind = Operation::Kind;

std::optional<Dims> strides_before_permute(const Graph::Vertex& view, const Dims& strides,
                                           const Dims& source) {
  if (element_count(view.shape) != element_count(source)) return std::nullopt;
  Dims result = Dims::filled(source.size(), 0);
  for (int axis = 0; axis < strides.size(); ++axis) {
    if (view.shape[axis] == 1) continue;
    const IndexMap::Move move = view.map.moves[axis];
    if (move.step != 1 || source[move.axis] != view.shape[axis]) return std::nullopt;
    result[move.axis] = strides[axis];
  }
  return result;
}

}  // namespace

std::vector<StridedArray> forwarded(const Graph& graph, int node, StridedArray to) {
  const Graph::Vertex& vertex = graph.nodes[node];
  std::vector<StridedArray> places;
  if (vertex.kind == Kind::concat) {
    for (const int part : vertex.operands) {
      to.shape = graph.nodes[part].shape;
      places.push_back(to);
      to.offset += to.strides[vertex.axis] * to.shape[vertex.axis];
    }
  } else if (vertex.is_view()) {
    const Dims& source = graph.nodes[vertex.operands[0]].shape;
    const std::optional<Dims> strides = vertex.kind == Kind::view
                                            ? strides_before_permute(vertex, to.strides, source)
                                            : reshaped_strides(vertex.shape, to.strides, source);
    if (strides) places.push_back({to.dtype, source, *strides, to.alignment, to.buffer, to.offset});
  } else if (vertex.kind == Kind::bitcast && to.dtype == vertex.storage) {
    // Integers keep their bits in any kernel, where a narrow NaN might not.
    to.dtype = graph.nodes[vertex.operands[0]].storage;
    if (!graph::is_real(to.dtype)) places.push_back(to);
  }
  return places;
}

}  // namespace tilery::detail
