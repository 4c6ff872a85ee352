#include "families/matmul/cuda/gemm.hpp"

#include <utility>

#include "families/matmul/matmul.hpp"

namespace tilery::detail::emitter {

std::int64_t length_of(const Side& side) { return element_count(Dims(side.extents)); }

std::vector<int> axes_between(int first, int last, const Dims& extents) {
  std::vector<int> axes;
  for (int axis = first; axis < last; ++axis) {
    if (extents[axis] > 1) axes.push_back(axis);
  }
  return axes;
}

Side side_of(const StridedArray& array, const std::vector<int>& axes) {
  std::vector<int> longer = axes;
  std::erase_if(longer, [&](int axis) { return array.shape[axis] == 1; });
  return side_along(longer, array.shape, array.strides);
}

Gemm gemm_of_matmul(const Program& program) {
  const Matmul matmul(program);
  const auto row = program.shape.size() - 2;
  Gemm gemm;
  gemm.batch_axes = axes_between(0, row, program.shape);
  gemm.row_axes = axes_between(row, row + 1, program.shape);
  gemm.column_axes = axes_between(row + 1, row + 2, program.shape);
  const auto gemm_operand = [&](const StridedArray& array, int outer, int depth) {
    return GemmOperand{array, side_of(array, gemm.batch_axes).strides, side_of(array, {outer}),
                       side_of(array, {depth})};
  };
  gemm.left = gemm_operand(matmul.left, row, row + 1);
  gemm.right = gemm_operand(matmul.right, row + 1, row);
  gemm.depth = length_of(gemm.left.depth);
  gemm.tf32 = matmul.tf32;
  return oriented(program, gemm);
}

Side side_along(const std::vector<int>& axes, const Dims& extents, const Dims& strides) {
  Side side;
  for (const int axis : axes) {
    side.extents.push_back(extents[axis]);
    side.strides.push_back(strides[axis]);
  }
  return side;
}

bool GemmOperand::m_major() const {
  return !windows && outer.linear() && depth.linear() && outer.fastest_stride() == 1 &&
         depth.fastest_stride() != 1;
}

std::optional<StridedArray> GemmOperand::strided(const Numbers& batch_extents) const {
  if (windows || !outer.linear() || !depth.linear()) return std::nullopt;
  StridedArray result = array;
  result.shape = result.strides = {};
  for (std::size_t axis = 0; axis < batch.size(); ++axis) {
    if (batch[axis] == 0) continue;
    result.shape.push_back(batch_extents[axis]);
    result.strides.push_back(batch[axis]);
  }
  for (const Side* side : {m_major() ? &depth : &outer, m_major() ? &outer : &depth}) {
    result.shape.push_back(length_of(*side));
    result.strides.push_back(side->fastest_stride());
  }
  return result;
}

std::int64_t Gemm::matrices() const { return element_count(Dims(batch)); }

Gemm oriented(const Program& program, Gemm gemm) {
  const auto side = [&](const std::vector<int>& axes) {
    return side_along(axes, program.shape, program.outputs[0].array.strides);
  };
  if (side(gemm.row_axes).fastest_stride() == 1 && side(gemm.column_axes).fastest_stride() != 1) {
    std::swap(gemm.row_axes, gemm.column_axes);
    std::swap(gemm.left, gemm.right);
  }
  gemm.batch = side(gemm.batch_axes).extents;
  gemm.rows = length_of(side(gemm.row_axes));
  gemm.columns = length_of(side(gemm.column_axes));
  return gemm;
}

}  // namespace tilery::detail::emitter
