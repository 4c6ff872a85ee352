#include "families/matmul/cpu/matrix.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include <tilery/core/convert.hpp>

#include "runtime/element_type.hpp"

namespace tilery::detail::evaluator {
namespace {

/// At any alignment.
template <class To>
To element_of(const Bindings& bindings, const StridedArray& array, int64 offset) {
  To result{};
  with_element_type(array.dtype, [&]<class T>(Type<T>) {
    T value{};
    std::memcpy(static_cast<void*>(&value), bindings.address_of(array) + offset * int64{sizeof(T)},
                sizeof value);
    result = convert<To>(value);
  });
  return result;
}

}  // namespace

void Matrix::decode(const Bindings& bindings, const Routines& routines, Span rows, Span depths,
                    float* out, int64 out_pitch) const {
  const auto& [factors, outer, group, zeros] = scales.value();
  const auto routine = routines.float32_matrices->readers[static_cast<int>(array.dtype)].decode;
  const int packing = packing_of(array.dtype);
  for (int64 row = rows.begin; row < rows.end; ++row, out += out_pitch) {
    const std::byte* const line = bindings.address_of(array) + row * array.strides[0];
    const int64 block = row / outer;
    for (int64 index = depths.begin / group; index * group < depths.end; ++index) {
      const auto entry = [&](const StridedArray& x) {
        return block * x.strides[0] + index * x.strides[1];
      };
      const int64 begin = std::max(index * group, depths.begin);
      const int zero = zeros          ? element_of<int>(bindings, *zeros, entry(*zeros)) & 15
                       : packing == 2 ? 8
                                      : 0;
      routine({line + begin / packing * array.strides[1], array.strides[1],
               std::min((index + 1) * group, depths.end) - begin, static_cast<float>(zero),
               element_of<float>(bindings, factors, entry(factors)), factors.dtype},
              out + (begin - depths.begin));
    }
  }
}

std::vector<Span> Matrices::spans_of_groups(const Bindings& bindings) const {
  const auto& [ends, cut_depth] = groups.value();
  const int64 length = cut_depth ? depth : left.length;
  std::vector<Span> spans;
  int64 begin = 0;
  for (int64 group = 0; group < ends.shape[0]; ++group) {
    const int64 end =
        std::clamp(element_of<int64>(bindings, ends, group * ends.strides[0]), begin, length);
    spans.push_back({std::exchange(begin, end), end});
  }
  spans.push_back({begin, length});
  return spans;
}

Matrix decoded_matrix(const StridedArray& codes, const Scales& scales) {
  return {.array = codes, .length = codes.shape[0], .step = sizeof(float), .scales = scales};
}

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
