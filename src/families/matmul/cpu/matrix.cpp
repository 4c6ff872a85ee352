#include "families/matmul/cpu/matrix.hpp"

namespace tilery::detail::evaluator {

// The stride of an axis of extent 1 says nothing, so it is called contiguous.
Matrix matrix_of(const StridedArray& array, int along, int deep) {
  const auto stride = [&](int axis) {
    return (array.shape[axis] == 1 ? 1 : array.strides[axis]) * size_of(array.dtype);
  };
  return {array, array.shape[along], stride(along), stride(deep)};
}

Matrices matrices_of(const Matmul& matmul) {
  const int rank = matmul.left.shape.size();
  Matrices matrices{.left = matrix_of(matmul.left, rank - 2, rank - 1),
                    .right = matrix_of(matmul.right, rank - 1, rank - 2),
                    .batch = {},
                    .depth = matmul.left.shape.back()};
  for (int axis = 0; axis < rank - 2; ++axis) {
    matrices.batch.push_back(matmul.left.shape[axis]);
    matrices.batches *= matmul.left.shape[axis];
  }
  return matrices;
}

}  // namespace tilery::detail::evaluator
