// A reshape in an epilogue may have split the product's axes. They are merged again wherever all
// arrays allow, and what stays split of the rows or columns becomes batch axes.
#include <algorithm>
#include <array>
#include <cstdlib>

#include "families/matmul/matmul.hpp"
#include "graph/views.hpp"
#include "plan/axes.hpp"

namespace tilery::detail {
namespace {

using Axes = std::vector<ResultAxis>;

/// Rows or columns that fill the narrowest tile of the tensor cores.
constexpr std::int64_t full_tile = 64;

/// That of operand 0 or 1, which come after the program's own arrays.
std::int64_t stride_of(const ResultAxis& axis, int operand) {
  return axis.strides.end()[operand - 2];
}

/// A batch axis along which the `other` operand stands still can serve as rows or columns.
void trade(ResultAxis& own, Axes& batch, int other) {
  for (ResultAxis& axis : batch) {
    if (stride_of(axis, other) == 0 && axis.extent > own.extent) std::swap(own, axis);
  }
  std::erase_if(batch, [](const ResultAxis& axis) { return axis.extent == 1; });
}

void reshape(Call& call, int operand, const Axes& batch, const Dims& shape, const Dims& strides) {
  StridedArray& array = call.operands[operand];
  array.shape = array.strides = {};
  for (const ResultAxis& axis : batch) {
    array.shape.push_back(axis.extent);
    array.strides.push_back(stride_of(axis, operand));
  }
  for (int axis = 0; axis < 2; ++axis) {
    array.shape.push_back(shape[axis]);
    array.strides.push_back(strides[axis]);
  }
}

}  // namespace

std::optional<bool> MatrixFamily::arrange(Program& program, const IndexMap& map) const {
  return ResultAxes(program, map)
      .keep_whole(graph::every_axis(static_cast<int>(map.origin.size())));
}

bool arrange_matmul(Program& program, const IndexMap& map) {
  const Matmul matmul(program);
  const int row = matmul.left.shape.size() - 2;
  const int column = row + 1;
  std::array strides = {matmul.left.strides, matmul.right.strides};
  strides[0][column] = strides[1][row] = 0;
  ResultAxes all(program, map, strides,
                 [&](int outer, int inner) { return (outer == column) == (inner == column); });
  ResultAxis n = all.take_last(column);
  ResultAxis m = all.take_last(row);
  Axes& batch = all.axes;
  for (const ResultAxis& rest : batch) {
    if (rest.along >= row && (rest.along == row ? m : n).extent < full_tile) return false;
  }
  if (batch.size() + 2 > max_rank) return false;
  if (m.extent == 1 || (m.extent < full_tile && std::abs(stride_of(m, 0)) != 1)) trade(m, batch, 1);
  if (n.extent == 1) trade(n, batch, 0);

  const std::int64_t k = matmul.left.shape[column];
  reshape(*program.call, 0, batch, {m.extent, k}, {stride_of(m, 0), matmul.left.strides[column]});
  reshape(*program.call, 1, batch, {k, n.extent}, {matmul.right.strides[row], stride_of(n, 1)});
  batch.insert(batch.end(), {m, n});
  all.adopt(batch);
  return true;
}

}  // namespace tilery::detail
