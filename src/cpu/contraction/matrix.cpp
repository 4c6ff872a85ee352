// Matmul and convolution as products of matrices.

#include "cpu/contraction/matrix.hpp"

#include <algorithm>

#include <tilery/core/tuple.hpp>
#include <tilery/transform/arrange.hpp>
#include <tilery/transform/chain.hpp>
#include <tilery/transform/embed.hpp>
#include <tilery/transform/merge.hpp>
#include <tilery/transform/offset.hpp>

namespace tilery::detail::evaluator {
namespace {

/// The stride of an axis of extent 1 says nothing, so it is called contiguous.
Matrix matrix_of(const Factor& factor, int along, int deep) {
  const auto stride = [&](int axis) {
    return (factor.shape[axis] == 1 ? 1 : factor.strides[axis]) * size_of(factor.dtype);
  };
  return {factor, factor.shape[along], stride(along), stride(deep)};
}

/// Calls f(piece) for the pieces of `whole` that lie between multiples of `period`.
template <class F>
void for_periods(Span whole, int64 period, const F& f) {
  for (int64 end = (whole.begin / period + 1) * period; whole.begin < whole.end; end += period) {
    f(Span{whole.begin, std::min(end, whole.end)});
    whole.begin = end;
  }
}

/// The output's extent along the height (0) or the width (1).
int64 windows_along(const Convolution& c, int side) {
  const int64 reach = (c.filters.shape[2 + side] - 1) * c.dilation[side] + 1;
  return (c.image.shape[2 + side] + 2 * c.padding[side] - reach) / c.stride[side] + 1;
}

/// (image, y, x) by (filter y, filter x, channel), to an offset in the image.
auto windows_of(const Convolution& c) {
  using namespace transform;
  const Dims& shape = c.image.shape;
  const Dims& strides = c.image.strides;
  const auto slide = [&](int side) {
    return embed(tilery::make_tuple(windows_along(c, side), c.filters.shape[2 + side]),
                 tilery::make_tuple(c.stride[side], c.dilation[side]));
  };
  const auto padded = [&](int side) {
    return pad(shape[2 + side], c.padding[side], c.padding[side]);
  };
  return chain(beside(merge(shape[0], windows_along(c, 0), windows_along(c, 1)),
                      merge(c.filters.shape[2], c.filters.shape[3], shape[1])),
               permute<0, 1, 3, 2, 4, 5>(
                   beside(pass_through(shape[0]), slide(0), slide(1), pass_through(shape[1]))),
               beside(pass_through(shape[0]), padded(0), padded(1), pass_through(shape[1])),
               embed(tilery::make_tuple(shape[0], shape[2], shape[3], shape[1]),
                     tilery::make_tuple(strides[0], strides[2], strides[3], strides[1])));
}

/// A block is part of one row of the output, by some channels under one tap of the filter. Its
/// pixels are evenly spaced, and those that fall on padding are at its ends.
Matrix image_matrix(const Convolution& c) {
  Matrix matrix = matrix_of(c.image, 3, 1);
  const int64 width = windows_along(c, 1);
  const int64 channels = c.image.shape[1];
  matrix.length = c.image.shape[0] * windows_along(c, 0) * width;
  matrix.pitch *= c.stride[1];
  matrix.cut = [=, windows = windows_of(c), size = matrix.size(), pitch = matrix.pitch,
                step = matrix.step](const std::byte* origin, Span rows, Span depths,
                                    const Matrix::Take& take) {
    for_periods(rows, width, [&](Span pixels) {
      for_periods(depths, channels, [&](Span tap) {
        const auto give = [&](const std::byte* data, int64 begin, int64 end) {
          if (begin == end) return;
          take({data, end - begin, tap.size(), pitch, step}, begin - rows.begin,
               tap.begin - depths.begin);
        };
        Span inside = pixels;
        transform::Location first{};
        for (; inside.begin < inside.end; ++inside.begin) {
          first = windows.locate(inside.begin, tap.begin);
          if (first.valid) break;
        }
        while (inside.size() > 1 && !windows.locate(inside.end - 1, tap.begin).valid) --inside.end;
        give(nullptr, pixels.begin, inside.begin);
        if (first.valid) give(origin + first.offset * size, inside.begin, inside.end);
        give(nullptr, inside.end, pixels.end);
      });
    });
  };
  return matrix;
}

Matrix filter_matrix(const Factor& filters) {
  Matrix matrix = matrix_of(filters, 0, 1);
  matrix.cut = [plain = matrix](const std::byte* origin, Span rows, Span depths,
                                const Matrix::Take& take) {
    const Dims& shape = plain.factor.shape;
    const Dims& strides = plain.factor.strides;
    for_periods(depths, shape[1], [&](Span piece) {
      const int64 tap = piece.begin / shape[1];
      const int64 offset = tap / shape[3] * strides[2] + tap % shape[3] * strides[3];
      take(plain.block(origin + offset * plain.size(), rows, piece.moved(-tap * shape[1])), 0,
           piece.begin - depths.begin);
    });
  };
  return matrix;
}

}  // namespace

Factors factors_of(const Matmul& matmul) {
  const int rank = matmul.left.shape.size();
  Factors factors{.left = matrix_of(matmul.left, rank - 2, rank - 1),
                  .right = matrix_of(matmul.right, rank - 1, rank - 2),
                  .batch = {},
                  .depth = matmul.left.shape.back()};
  for (int axis = 0; axis < rank - 2; ++axis) {
    factors.batch.push_back(matmul.left.shape[axis]);
    factors.batches *= matmul.left.shape[axis];
  }
  return factors;
}

Factors factors_of(const Convolution& convolution) {
  const Dims& shape = convolution.filters.shape;
  return {.left = image_matrix(convolution),
          .right = filter_matrix(convolution.filters),
          .batch = {},
          .depth = shape[1] * shape[2] * shape[3]};
}

}  // namespace tilery::detail::evaluator
