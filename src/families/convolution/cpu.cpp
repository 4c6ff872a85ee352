// A convolution as a product of matrices, where each row on the left is one output pixel's window.
#include <algorithm>
#include <utility>

#include <tilery/core/tuple.hpp>
#include <tilery/transform/arrange.hpp>
#include <tilery/transform/as_matrix.hpp>
#include <tilery/transform/chain.hpp>
#include <tilery/transform/embed.hpp>
#include <tilery/transform/merge.hpp>
#include <tilery/transform/offset.hpp>

#include "families/convolution/convolution.hpp"
#include "families/matmul/cpu/gemm.hpp"

namespace tilery::detail::evaluator {
namespace {

/// Calls f(piece) for the pieces of `whole` that lie between multiples of `period`.
template <class F>
void for_periods(Span whole, int64 period, const F& f) {
  for (int64 end = (whole.begin / period + 1) * period; whole.begin < whole.end; end += period) {
    f(Span{whole.begin, std::min(end, whole.end)});
    whole.begin = end;
  }
}

/// Elements under all the taps of a bundle. One step along the depth takes whole bundles.
constexpr int64 most_bundled = 800;

/// The depth runs over (bundle of channels, filter y, filter x, channel in the bundle). Unless
/// channels are contiguous, small bundles let all of a filter's taps share the lines in cache.
int64 bundle_of(const Convolution& c) {
  const int64 channels = c.image.shape[1];
  if (c.image.strides[1] == 1 && c.filters.strides[1] == 1) return channels;
  const int64 area = c.filters.shape[2] * c.filters.shape[3];
  if (c.image.strides[1] == 1 && area == 1) return channels;
  for (int64 bundle = std::clamp<int64>(most_bundled / area, 16, 64); bundle >= 16; --bundle) {
    if (channels % bundle == 0) return bundle;
  }
  return channels;
}

/// (image, y, x) by depth, to an offset in the image.
auto windows_of(const Convolution& c, int64 bundle) {
  using namespace transform;
  const Dims& shape = c.image.shape;
  const Dims& strides = c.image.strides;
  const auto slide = [&](int side) {
    return embed(tilery::make_tuple(c.windows(side), c.filters.shape[2 + side]),
                 tilery::make_tuple(c.stride[side], c.dilation[side]));
  };
  const auto padded = [&](int side) {
    return pad(shape[2 + side], c.padding[side], c.padding_after(side));
  };
  return chain(beside(merge(shape[0], c.windows(0), c.windows(1)),
                      merge(shape[1] / bundle, c.filters.shape[2], c.filters.shape[3], bundle)),
               permute<0, 1, 3, 5, 2, 4, 6>(beside(pass_through(shape[0]), slide(0), slide(1),
                                                   unmerge(shape[1] / bundle, bundle))),
               beside(pass_through(shape[0]), padded(0), padded(1), pass_through(shape[1])),
               embed(tilery::make_tuple(shape[0], shape[2], shape[3], shape[1]),
                     tilery::make_tuple(strides[0], strides[2], strides[3], strides[1])));
}

/// A block is part of one row of the output, by some channels under one tap of the filter. Its
/// pixels are evenly spaced, and those that fall on padding are at its ends.
Matrix image_matrix(const Convolution& c, int64 bundle) {
  Matrix matrix = matrix_of(c.image, 3, 1);
  const int64 width = c.windows(1);
  matrix.length = c.image.shape[0] * c.windows(0) * width;
  matrix.pitch *= c.stride[1];
  matrix.cut = [=, windows = windows_of(c, bundle), size = matrix.size(), pitch = matrix.pitch,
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
  const auto is_dense = [&](std::initializer_list<int> fastest_first) {
    int64 stride = 1;
    return std::ranges::all_of(fastest_first, [&](int axis) {
      return std::exchange(stride, stride * shape[axis]) == strides[axis] || shape[axis] == 1;
    });
  };
  const int64 area = shape[2] * shape[3];
  if (area == 1 || (is_dense({1, 3, 2}) && bundle == shape[1])) {
    if (area > 1) matrix.step = matrix.size();
    return matrix;
  }
  if (is_dense({3, 2, 1}) && bundle * area <= most_bundled) {
    matrix.step = matrix.size();
    matrix.bundle = bundle;
    matrix.taps = area;
    return matrix;
  }
  matrix.cut = [=, plain = matrix](const std::byte* origin, Span rows, Span depths,
                                   const Matrix::Take& take) {
    for_periods(depths, bundle, [&](Span tap) {
      const std::byte* first = origin + taps.locate(0, tap.begin).offset * plain.size();
      take(plain.block(first, rows, {0, tap.size()}), 0, tap.begin - depths.begin);
    });
  };
  return matrix;
}

Matrices matrices_of(const Convolution& convolution) {
  const Dims& shape = convolution.filters.shape;
  return {.left = image_matrix(convolution, bundle_of(convolution)),
          .right = filter_matrix(convolution),
          .batch = {},
          .depth = shape[1] * shape[2] * shape[3]};
}

/// Each row is one tap of one channel, in every window.
Matrix transposed_image_matrix(const Convolution& c) {
  const Dims& shape = c.filters.shape;
  const Matrix windows = image_matrix(c, shape[1]);
  Matrix matrix{windows.array, shape[1] * shape[2] * shape[3], windows.step, windows.pitch};
  matrix.cut = [cut = windows.cut](const std::byte* origin, Span rows, Span depths,
                                   const Matrix::Take& take) {
    cut(origin, depths, rows,
        [&](const Block& block, int64 depth, int64 row) { take(block.transposed(), row, depth); });
  };
  return matrix;
}

}  // namespace

std::vector<Candidate> filter_gradient_candidates(const Program& program,
                                                  const InstructionSet& set) {
  const auto [forward, cotangent] = FilterGradient(program);
  return gemm_candidates("filter gradient", program,
                         {.left = transposed_image_matrix(forward),
                          .right = matrix_of(cotangent, 1, 0),
                          .batch = {},
                          .depth = cotangent.shape[0]},
                         set);
}

std::vector<Candidate> convolution_candidates(const Program& program, const InstructionSet& set) {
  return gemm_candidates("convolution", program, matrices_of(Convolution(program)), set);
}

}  // namespace tilery::detail::evaluator
