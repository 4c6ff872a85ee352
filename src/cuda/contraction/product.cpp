#include "cuda/contraction/product.hpp"

#include <utility>

#include "graph/index_map.hpp"

namespace tilery::detail::emitter {
namespace {

std::int64_t length_of(const Side& side) { return element_count(Dims(side.extents)); }

std::vector<int> axes_between(int first, int last, const Numbers& extents) {
  std::vector<int> axes;
  for (int axis = first; axis < last; ++axis) {
    if (extents[axis] > 1) axes.push_back(axis);
  }
  return axes;
}

Side side_of(const Factor& factor, const std::vector<int>& axes) {
  return without_ones(side_along(axes, {factor.shape.begin(), factor.shape.end()},
                                 {factor.strides.begin(), factor.strides.end()}));
}

Product product_of(const Program& program, const Matmul& matmul) {
  const auto row = static_cast<int>(program.kept.size()) - 2;
  Product product;
  product.batch_axes = axes_between(0, row, program.kept);
  product.row_axes = axes_between(row, row + 1, program.kept);
  product.column_axes = axes_between(row + 1, row + 2, program.kept);
  const auto gemm_operand = [&](const Factor& factor, int outer, int depth) {
    return GemmOperand{factor, side_of(factor, product.batch_axes).strides,
                       side_of(factor, {outer}), side_of(factor, {depth})};
  };
  product.left = gemm_operand(matmul.left, row, row + 1);
  product.right = gemm_operand(matmul.right, row + 1, row);
  product.depth = length_of(product.left.depth);
  product.tf32 = matmul.tf32;
  return product;
}

Product product_of(const Program& program, const Convolution& convolution) {
  Product product;
  // Where each image's pixels are contiguous in the output, each image is a matrix of its own,
  // unless it would leave most of a tile empty.
  const Operand& output = program.outputs[0].operand;
  const bool by_image =
      program.kept[3] > 1 && output.kept[3] != 1 && program.kept[1] * program.kept[2] >= 32;
  product.batch_axes = axes_between(0, by_image ? 1 : 0, program.kept);
  product.row_axes = axes_between(by_image ? 1 : 0, 3, program.kept);
  product.column_axes = axes_between(3, 4, program.kept);
  const Factor& filters = convolution.filters;
  const Numbers broadcast(product.batch_axes.size());
  product.left = {convolution.image, broadcast, {}, {}, true};
  product.right = {filters, broadcast, side_of(filters, {0}), side_of(filters, {2, 3, 1})};
  product.depth = length_of(product.right.depth);
  product.tf32 = convolution.tf32;
  return product;
}

}  // namespace

Side side_along(const std::vector<int>& axes, const Numbers& extents, const Numbers& strides) {
  Side side;
  for (const int axis : axes) {
    side.extents.push_back(extents[axis]);
    side.strides.push_back(strides[axis]);
  }
  return side;
}

Side without_ones(const Side& side) {
  return side_along(axes_between(0, static_cast<int>(side.extents.size()), side.extents),
                    side.extents, side.strides);
}

bool GemmOperand::m_major() const {
  return !windows && outer.linear() && depth.linear() && outer.fastest_stride() == 1 &&
         depth.fastest_stride() != 1;
}

std::optional<Factor> GemmOperand::strided(const Numbers& batch_extents) const {
  if (windows || !outer.linear() || !depth.linear()) return std::nullopt;
  Factor result{array.dtype, array.buffer, array.offset, array.alignment, {}, {}};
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

std::int64_t Product::matrices() const { return element_count(Dims(batch)); }

Product product_of(const Program& program) {
  const Contraction& contraction = program.contraction.value();
  const auto* matmul = std::get_if<Matmul>(&contraction);
  Product product = matmul != nullptr ? product_of(program, *matmul)
                                      : product_of(program, std::get<Convolution>(contraction));
  const auto side = [&](const std::vector<int>& axes) {
    return side_along(axes, program.kept, program.outputs[0].operand.kept);
  };
  if (side(product.row_axes).fastest_stride() == 1 &&
      side(product.column_axes).fastest_stride() != 1) {
    std::swap(product.row_axes, product.column_axes);
    std::swap(product.left, product.right);
  }
  product.batch = side(product.batch_axes).extents;
  product.rows = length_of(side(product.row_axes));
  product.columns = length_of(side(product.column_axes));
  return product;
}

}  // namespace tilery::detail::emitter
