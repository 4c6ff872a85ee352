#include "families/matmul/cuda/gemm.hpp"

#include <array>
#include <utility>

#include "runtime/message.hpp"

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

GemmOperand gemm_operand(const StridedArray& array, const std::vector<int>& batch_axes, int outer,
                         int depth) {
  return {array, side_of(array, batch_axes).strides, side_of(array, {outer}),
          side_of(array, {depth})};
}

Gemm gemm_of_operands(const Program& program, const StridedArray& left, const StridedArray& right) {
  const auto row = program.shape.size() - 2;
  Gemm gemm;
  gemm.batch_axes = axes_between(0, row, program.shape);
  gemm.row_axes = axes_between(row, row + 1, program.shape);
  gemm.column_axes = axes_between(row + 1, row + 2, program.shape);
  gemm.left = gemm_operand(left, gemm.batch_axes, row, row + 1);
  gemm.right = gemm_operand(right, gemm.batch_axes, row + 1, row);
  gemm.depth = length_of(gemm.left.depth);
  return gemm;
}

Gemm gemm_of_matmul(const Program& program) {
  constexpr std::array loops = {Gemm::Loop::plain, Gemm::Loop::tf32, Gemm::Loop::promote,
                                Gemm::Loop::fast_fp8};
  const Matmul matmul(program);
  Gemm gemm = gemm_of_operands(program, matmul.left, matmul.right);
  gemm.loop = loops.at(static_cast<std::size_t>(matmul.precision));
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
  if (windows) return windows->are_depth;
  return !k_last && outer.linear() && depth.linear() && outer.fastest_stride() == 1 &&
         depth.fastest_stride() != 1;
}

StridedArray GemmOperand::matrix(bool k_first) const {
  StridedArray result = array;
  result.shape = {length_of(outer), length_of(depth)};
  result.strides = {outer.fastest_stride(), depth.fastest_stride()};
  return k_first ? result.permuted({1, 0}) : result;
}

std::optional<StridedArray> GemmOperand::strided(const Numbers& batch_extents) const {
  if (windows || !outer.linear() || !depth.linear()) return std::nullopt;
  StridedArray result = array;
  result.shape = result.strides = {};
  const auto add_axis = [&](std::int64_t extent, std::int64_t stride) {
    result.shape.push_back(extent);
    result.strides.push_back(stride);
  };
  if (plane != 0) add_axis(float_planes, plane);
  for (std::size_t axis = 0; axis < batch.size(); ++axis) {
    if (batch[axis] != 0) add_axis(batch_extents[axis], batch[axis]);
  }
  const StridedArray first = matrix(m_major());
  for (const int axis : {0, 1}) add_axis(first.shape[axis], first.strides[axis]);
  return result;
}

std::int64_t Gemm::matrices() const { return element_count(Dims(batch)); }

std::string Gemm::listed_batch_axes() const {
  std::string text;
  for (std::size_t axis = 0; axis < batch.size(); ++axis) text += join(axis > 0 ? ", " : "", axis);
  return text;
}

Gemm measured(const Program& program, Gemm gemm) {
  const auto side = [&](const std::vector<int>& axes) {
    return side_along(axes, program.shape, program.shape);
  };
  gemm.batch = side(gemm.batch_axes).extents;
  gemm.rows = length_of(side(gemm.row_axes));
  gemm.columns = length_of(side(gemm.column_axes));
  return gemm;
}

Gemm oriented(const Program& program, Gemm gemm) {
  const auto stride = [&](const std::vector<int>& axes) {
    return side_along(axes, program.shape, program.outputs[0].array.strides).fastest_stride();
  };
  if (stride(gemm.row_axes) == 1 && stride(gemm.column_axes) != 1) {
    std::swap(gemm.row_axes, gemm.column_axes);
    std::swap(gemm.left, gemm.right);
  }
  return measured(program, std::move(gemm));
}

}  // namespace tilery::detail::emitter
