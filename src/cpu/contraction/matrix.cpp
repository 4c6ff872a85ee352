// Matmul and convolution as products of matrices.

#include "cpu/contraction/matrix.hpp"

#include <algorithm>

#include <tilery/core/tuple.hpp>
#include <tilery/transform/arrange.hpp>
#include <tilery/transform/as_matrix.hpp>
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

/// The depth runs over (bundle of channels, filter y, filter x, channel in the bundle). Unless
/// channels are contiguous, small bundles let all of a filter's taps share the lines in cache.
int64 bundle_of(const Convolution& c) {
  const int64 channels = c.image.shape[1];
  if (c.image.strides[1] == 1 && c.filters.strides[1] == 1) return channels;
  for (int64 bundle = 64; bundle >= 16; --bundle) {
    if (channels % bundle == 0) return bundle;
  }
  return channels;
}

/// (image, y, x) by depth, to an offset in the image.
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
  const int64 bundle = bundle_of(c);
  return chain(beside(merge(shape[0], windows_along(c, 0), windows_along(c, 1)),
                      merge(shape[1] / bundle, c.filters.shape[2], c.filters.shape[3], bundle)),
               permute<0, 1, 3, 5, 2, 4, 6>(beside(pass_through(shape[0]), slide(0), slide(1),
                                                   unmerge(shape[1] / bundle, bundle))),
               beside(pass_through(shape[0]), padded(0), padded(1), pass_through(shape[1])),
               embed(tilery::make_tuple(shape[0], shape[2], shape[3], shape[1]),
                     tilery::make_tuple(strides[0], strides[2], strides[3], strides[1])));
}

/// A block is part of one row of the output, by some channels under one tap of the filter. Its
/// pixels are evenly spaced, and those that fall on padding are at its ends.
Matrix image_matrix(const Convolution& c) {
  Matrix matrix = matrix_of(c.image, 3, 1);
  const int64 width = windows_along(c, 1);
  const int64 bundle = bundle_of(c);
  matrix.length = c.image.shape[0] * windows_along(c, 0) * width;
  matrix.pitch *= c.stride[1];
  matrix.cut = [=, windows = windows_of(c), size = matrix.size(), pitch = matrix.pitch,
                step = matrix.step](const std::byte* origin, Span rows, Span depths,
                                    const Matrix::Take& take) {
    for_periods(rows, width, [&](Span pixels) {
      for_periods(depths, bundle, [&](Span tap) {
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

Matrix filter_matrix(const Convolution& c) {
  const Dims& shape = c.filters.shape;
  const Dims& strides = c.filters.strides;
  const int64 bundle = bundle_of(c);
  const auto taps = transform::as_matrix<0>(
      tilery::make_tuple(shape[1] / bundle, shape[2], shape[3], bundle),
      tilery::make_tuple(bundle * strides[1], strides[2], strides[3], strides[1]));
  Matrix matrix = matrix_of(c.filters, 0, 1);
  matrix.cut = [=, plain = matrix](const std::byte* origin, Span rows, Span depths,
                                   const Matrix::Take& take) {
    for_periods(depths, bundle, [&](Span tap) {
      const std::byte* first = origin + taps.locate(0, tap.begin).offset * plain.size();
      take(plain.block(first, rows, {0, tap.size()}), 0, tap.begin - depths.begin);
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
          .right = filter_matrix(convolution),
          .batch = {},
          .depth = shape[1] * shape[2] * shape[3]};
}

}  // namespace tilery::detail::evaluator
