// Programs that start from a contraction: makers for any shape, and families that every back end
// must get right.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "families/attention/attention.hpp"
#include "families/convolution/convolution.hpp"
#include "families/matmul/matmul.hpp"
#include "support/program_builder.hpp"
#include "support/program_examples.hpp"

namespace tilery::test::examples {

/// Compact strides with the axes in `order`, slowest first, and `gap` spare elements after each run
/// of the fastest.
inline Extents laid_out(const Extents& shape, const std::vector<int>& order, int64 gap = 0) {
  Extents strides(shape.size());
  int64 stride = 1;
  for (auto i = std::ssize(order) - 1; i >= 0; --i, gap = 0) {
    strides[order[i]] = stride;
    stride = stride * shape[order[i]] + gap;
  }
  return strides;
}

/// Row-major, but with the last two axes exchanged.
inline Extents transposed(const Extents& shape) {
  std::vector<int> order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order.back(), order[order.size() - 2]);
  return laid_out(shape, order);
}

inline std::string called(const std::string& kind, DType dtype, int64 depth) {
  return kind + "_" + std::string(name_of(dtype)) + "_" + std::to_string(depth);
}

struct MatmulShape {
  int64 m, n, k;
  DType dtype = DType::float32;
  bool left_transposed = false;   ///< Stored as (K, M).
  bool right_transposed = false;  ///< Stored as (N, K), as a linear layer's weight is.
  Extents batch = {};
  int64 shift = 0;  ///< Of both factors.
  bool tf32 = false;
};

/// Step 0 is the product. It has no output yet.
inline Example matmul_product(const MatmulShape& s) {
  const auto batched = [&](int64 rows, int64 columns) {
    Extents shape = s.batch;
    shape.insert(shape.end(), {rows, columns});
    return shape;
  };
  Example e(called("matmul", s.dtype, s.k), batched(s.m, s.n));
  const auto factor = [&](const Extents& shape, bool turned) {
    return e.factor(shape, {s.dtype, turned ? transposed(shape) : Extents{}, s.shift});
  };
  e.call({&detail::matmul_family(),
          {s.tf32 ? 1 : 0},
          {factor(batched(s.m, s.k), s.left_transposed),
           factor(batched(s.k, s.n), s.right_transposed)}},
         s.dtype);
  return e;
}

/// With a row-major output of the factors' dtype, or of float32 for fp8.
inline Example matmul(const MatmulShape& s) {
  Example e = matmul_product(s);
  e.output(0, {size_of(s.dtype) == 1 ? DType::float32 : s.dtype});
  return e;
}

/// Two outputs: h = product * scale + bias, and gelu(h) + residual.
inline Example fused_linear(const MatmulShape& s) {
  Example e = matmul_product(s);
  const DType dtype = size_of(s.dtype) == 1 ? DType::bfloat16 : s.dtype;
  Extents along_columns(e.program.shape.size());
  along_columns.back() = 1;
  const int scaled = e.apply(P::mul, 0, e.scalar(0.125, compute_type(dtype)));
  const int h = e.apply(P::add, scaled, e.input({dtype, along_columns}));
  const int active = e.apply(P::gelu, h);
  e.output(h, {dtype});
  e.output(e.apply(P::add, active, e.input({dtype})), {dtype});
  return e;
}

struct ConvolutionShape {
  using Pair = detail::Convolution::Pair;

  Extents image;  ///< (images, channels, height, width)
  int64 filters;
  Pair window = {3, 3};
  Pair stride = {1, 1};
  Pair padding = {1, 1};
  Pair dilation = {1, 1};
  DType dtype = DType::float32;
  bool channels_last = true;  ///< The image and the output.
  bool filters_channels_last = channels_last;
  bool fused = false;  ///< Adds a bias and takes the relu.
};

inline Example convolution(const ConvolutionShape& s) {
  const auto windows = [&](int side) {
    const int64 reach = (s.window[side] - 1) * s.dilation[side] + 1;
    return (s.image[2 + side] + 2 * s.padding[side] - reach) / s.stride[side] + 1;
  };
  const Extents box{s.image[0], windows(0), windows(1), s.filters};
  Example e(called("convolution", s.dtype, s.image[1]), box);
  const auto factor = [&](const Extents& shape, bool last) {
    return e.factor(shape, {s.dtype, last ? laid_out(shape, {0, 2, 3, 1}) : Extents{}});
  };
  int value =
      e.call({&detail::convolution_family(),
              detail::ConvolutionOptions{s.stride, s.padding, s.dilation}.attributes(),
              {factor(s.image, s.channels_last),
               factor({s.filters, s.image[1], s.window[0], s.window[1]}, s.filters_channels_last)}},
             s.dtype);
  if (s.fused) {
    value = e.apply(P::add, value, e.input({s.dtype, {0, 0, 0, 1}}));
    value = e.apply(P::clamp_min, value, e.constant(0, compute_type(s.dtype)));
  }
  e.output(value, {s.dtype, s.channels_last ? Extents{} : laid_out(box, {0, 3, 1, 2})});
  return e;
}

struct AttentionShape {
  int64 batch, heads, key_heads, queries, keys, size;
  DType dtype = DType::float32;
  bool causal = false;
  Extents key_lengths = {};  ///< If given, all keys and values beyond them are NaN.
  int64 value_size = size;
  double scale = 1 / std::sqrt(static_cast<double>(size));
  std::vector<int> order = {0, 1, 2, 3};  ///< Of the axes in memory, for all four arrays.
  DType length_dtype = DType::int32;
};

inline Example attention(const AttentionShape& s) {
  const Extents box{s.batch, s.heads, s.queries, s.value_size};
  Example e(called("attention", s.dtype, s.keys), box);
  std::mt19937 random(2);
  std::normal_distribution<double> normal;
  const auto cached = [&](int64 size) {
    const Extents shape{s.batch, s.key_heads, s.keys, size};
    return e.factor(shape, {s.dtype, laid_out(shape, s.order)}, [&](int64 row, int64) {
      const bool counts =
          s.key_lengths.empty() || row % s.keys < s.key_lengths[row / s.keys / s.key_heads];
      return counts ? normal(random) : std::nan("");
    });
  };
  const Extents shape{s.batch, s.heads, s.queries, s.size};
  detail::Call work{
      &detail::attention_family(),
      {s.causal ? 1 : 0},
      {e.factor(shape, {s.dtype, laid_out(shape, s.order)}), cached(s.size), cached(s.value_size)},
      {0}};
  if (!s.key_lengths.empty()) {
    work.operands.push_back(e.factor({s.batch}, {s.length_dtype}, [&](int64, int64 i) {
      return static_cast<double>(s.key_lengths[i]);
    }));
  }
  e.scalars.push_back({.real = s.scale});
  e.output(e.call(work, s.dtype), {s.dtype, laid_out(box, s.order)});
  return e;
}

/// Its results are fractions, which are true although they truncate to 0.
inline Example attention_as_bools() {
  Example e = attention({1, 1, 1, 9, 1, 8, DType::float16});
  e.output(0, {DType::boolean});
  e.program.outputs.erase(e.program.outputs.begin());
  return e;
}

inline constexpr DType wide_floats[] = {DType::float16, DType::bfloat16, DType::float32,
                                        DType::float64};

inline void matmuls(const Visit& visit) {
  for (const DType dtype : dtypes) {
    if (!is_real(dtype)) continue;
    visit(matmul({72, 80, 96, dtype, false, true}));
    visit(matmul({37, 45, 51, dtype}));
  }
  for (const bool left : {false, true}) {
    for (const bool right : {false, true})
      visit(matmul({136, 72, 200, DType::bfloat16, left, right}));
  }
  visit(matmul({.m = 33, .n = 17, .k = 40, .dtype = DType::float16, .batch = {2, 3}, .shift = 1}));
  visit(matmul({.m = 40, .n = 48, .k = 64, .tf32 = true}));
}

inline void thin_matmuls(const Visit& visit) {
  for (const DType dtype : {DType::bfloat16, DType::float32}) {
    for (const bool turned : {false, true}) {
      visit(matmul({1, 203, 1104, dtype, false, turned}));
      visit(matmul({7, 72, 1100, dtype, false, turned}));
      visit(matmul({130, 1, 77, dtype, turned}));
    }
    visit(matmul({1, 1, 70001, dtype}));
    visit(matmul({19, 21, 1, dtype}));
  }
}

inline void epilogues(const Visit& visit) {
  visit(fused_linear({136, 264, 72, DType::bfloat16, false, true}));
  visit(fused_linear({.m = 21, .n = 35, .k = 300, .batch = {2}}));
  visit(fused_linear({3, 72, 2048, DType::float16, false, true}));

  // A scale for each row and each batch, and outputs that are transposed or of another kind.
  Example e = matmul_product({.m = 50, .n = 41, .k = 24, .batch = {3}});
  const int by_row = e.apply(P::mul, 0, e.input({DType::float32, {0, 1, 0}}));
  const int scaled = e.apply(P::mul, by_row, e.input({DType::float16, {1, 0, 0}}));
  e.output(scaled, {DType::float32, transposed(listed(e.program.shape))});
  e.output(e.apply(P::less, scaled, e.constant(1)), {DType::boolean});
  visit(e);
}

inline void convolutions(const Visit& visit) {
  for (const DType dtype : wide_floats) {
    for (const bool last : {true, false})
      visit(convolution(
          {.image = {2, 16, 9, 11}, .filters = 24, .dtype = dtype, .channels_last = last}));
  }
  for (const bool last : {true, false}) {
    visit(convolution({{2, 3, 20, 23}, 10, {7, 5}, {2, 3}, {3, 2}, {1, 2}, DType::float32, last}));
    visit(convolution(
        {{3, 40, 6, 5}, 33, {3, 3}, {1, 1}, {1, 1}, {1, 1}, DType::bfloat16, last, !last, true}));
    visit(convolution({{1, 8, 5, 4}, 1, {1, 1}, {1, 1}, {2, 3}, {1, 1}, DType::float16, last}));
  }
}

inline void attentions(const Visit& visit) {
  for (const DType dtype : wide_floats) {
    visit(attention({1, 2, 2, 70, 150, 64, dtype}));
    visit(attention({1, 4, 2, 140, 140, 32, dtype, true}));
  }
  visit(attention(
      {3, 2, 1, 37, 200, 40, DType::bfloat16, true, {200, 20, 131}, 24, -0.3, {0, 2, 1, 3}}));
  visit(attention({1, 1, 1, 20, 33, 256, DType::float16}));
  visit(attention({1, 1, 1, 5, 2, 1, DType::float32, true}));
  visit(attention({1, 2, 2, 9, 70, 7, DType::float32, true, {}, 3, 0}));
}

inline void decodings(const Visit& visit) {
  for (const DType dtype : wide_floats)
    visit(attention({4, 4, 1, 1, 700, 64, dtype, true, {700, 0, 1, 333}}));
  visit(attention({2,
                   2,
                   2,
                   3,
                   600,
                   72,
                   DType::bfloat16,
                   true,
                   {9999, -5},
                   128,
                   0.2,
                   {0, 2, 1, 3},
                   DType::int64}));
  visit(attention({1, 1, 1, 1, 3000, 128, DType::float16}));
}

}  // namespace tilery::test::examples
