// The oracle's contractions: plain loops in double precision, with a bound on a back end's error.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "families/attention/attention.hpp"
#include "families/convolution/convolution.hpp"
#include "families/matmul/matmul.hpp"
#include "families/scatter/scatter.hpp"
#include "support/program_oracle.hpp"

namespace tilery::test::oracle {

/// A factor's elements in row-major order.
inline std::vector<double> elements_of(const Example& example, const detail::StridedArray& factor) {
  std::vector<double> elements(detail::element_count(factor.shape));
  for (int64 i = 0; i < std::ssize(elements); ++i)
    elements[i] = read(example.memory, factor, offset_of(factor, i)).real;
  return elements;
}

/// A sum of n products may err by (4 + 2 sqrt(n)) epsilons of the sum of their magnitudes. Any
/// order of additions stays well inside that unless the roundings conspire.
struct Sum {
  double total = 0;
  double magnitudes = 0;
  int64 terms = 0;

  void add(double term) {
    total += term;
    magnitudes += std::abs(term);
    ++terms;
  }

  /// `extra` is a further relative error in each term.
  [[nodiscard]] Expected bounded(DType dtype, double extra = 0) const {
    if (!std::isfinite(total)) return {total};
    const double epsilons = 4 + 2 * std::sqrt(static_cast<double>(terms));
    return {total, 0, magnitudes * (epsilons * ulp_of(compute_type(dtype), 1) + extra)};
  }
};

/// Both factors of a product may be cut to 10 bits.
inline double tf32_error(bool tf32) { return tf32 ? 0x1p-9 : 0; }

inline Row contracted(const Example& example, const detail::Matmul& matmul) {
  const std::vector<double> left = elements_of(example, matmul.left);
  const std::vector<double> right = elements_of(example, matmul.right);
  const int64 rows = matmul.left.shape[matmul.left.shape.size() - 2];
  const int64 depth = matmul.left.shape.back();
  const int64 columns = matmul.right.shape.back();
  Row result;
  for (int64 row = 0; row < std::ssize(left) / depth; ++row) {
    std::vector<Sum> sums(columns);
    for (int64 k = 0; k < depth; ++k) {
      const double* line = &right[(row / rows * depth + k) * columns];
      for (int64 j = 0; j < columns; ++j) sums[j].add(left[row * depth + k] * line[j]);
    }
    for (const Sum& sum : sums)
      result.push_back(
          sum.bounded(matmul.left.dtype, tf32_error(matmul.precision == detail::Precision::tf32)));
  }
  return result;
}

inline Row contracted(const Example& example, const detail::Convolution& c) {
  const std::vector<double> image = elements_of(example, c.image);
  const std::vector<double> filters = elements_of(example, c.filters);
  const Dims& box = example.program.shape;
  const Dims& extents = c.image.shape;
  const Dims& window = c.filters.shape;
  const int64 depth = window[1] * window[2] * window[3];
  Row result;
  for (int64 pixel = 0; pixel < box[0] * box[1] * box[2]; ++pixel) {
    std::vector<Sum> sums(box[3]);
    for (int64 k = 0; k < depth; ++k) {
      const int64 plane = pixel / (box[1] * box[2]) * extents[1] + k / (window[2] * window[3]);
      const int64 y = pixel / box[2] % box[1] * c.stride[0] - c.padding[0] +
                      k / window[3] % window[2] * c.dilation[0];
      const int64 x = pixel % box[2] * c.stride[1] - c.padding[1] + k % window[3] * c.dilation[1];
      const bool inside = y >= 0 && y < extents[2] && x >= 0 && x < extents[3];
      const double value = inside ? image[(plane * extents[2] + y) * extents[3] + x] : 0;
      for (int64 f = 0; f < box[3]; ++f) sums[f].add(value * filters[f * depth + k]);
    }
    for (const Sum& sum : sums) result.push_back(sum.bounded(c.image.dtype, tf32_error(c.tf32)));
  }
  return result;
}

/// One query's result. An error in a score is a relative error in its weight, both in the numerator
/// and in the denominator, and so is rounding the weight to the factors' dtype.
inline Row attended(DType dtype, double scale, int64 seen, int64 size, int64 value_size,
                    const double* query, const double* keys, const double* values) {
  std::vector<double> weights;
  double greatest = -HUGE_VAL;
  double error = 0;
  for (int64 key = 0; key < seen; ++key) {
    Sum score;
    for (int64 k = 0; k < size; ++k) score.add(scale * query[k] * keys[key * size + k]);
    weights.push_back(score.total);
    greatest = std::fmax(greatest, score.total);
    error = std::fmax(error, score.bounded(dtype).error);
  }
  double total = 0;
  for (double& weight : weights) total += weight = std::exp(weight - greatest);
  error += 16 * ulp_of(compute_type(dtype), 1);
  error += dtype == DType::bfloat16 ? 0x1p-8 : dtype == DType::float16 ? 0x1p-11 : 0;
  Row result;
  for (int64 j = 0; j < value_size; ++j) {
    Sum sum;
    double lost = 0;  // by weights that fall below float16's normal range
    for (int64 key = 0; key < seen; ++key) {
      const double value = values[key * value_size + j];
      sum.add(weights[key] / total * value);
      if (dtype == DType::float16) lost += std::abs(value) * 0x1p-25 / total;
    }
    result.push_back(sum.bounded(dtype, 2 * error));
    if (std::isfinite(sum.total)) result.back().error += lost;
  }
  return result;
}

inline Row contracted(const Example& example, const detail::Attention& a) {
  const std::vector<double> queries = elements_of(example, *a.queries);
  const std::vector<double> keys = elements_of(example, *a.keys);
  const std::vector<double> values = elements_of(example, *a.values);
  const Dims& box = example.program.shape;
  const int64 capacity = a.keys->shape[2];
  const int64 size = a.keys->shape[3];
  const std::vector<double> lengths =
      a.key_lengths ? elements_of(example, *a.key_lengths)
                    : std::vector<double>(box[0], static_cast<double>(capacity));
  Row result;
  for (int64 row = 0; row < box[0] * box[1] * box[2]; ++row) {
    const int64 first = row / box[2] / (box[1] / a.keys->shape[1]) * capacity;
    int64 seen =
        std::clamp<int64>(static_cast<int64>(lengths[row / (box[1] * box[2])]), 0, capacity);
    if (a.causal) seen -= box[2] - 1 - row % box[2];
    const Row line = attended(a.queries->dtype, example.scalars[*a.scale].real, seen, size, box[3],
                              &queries[row * size], &keys[first * size], &values[first * box[3]]);
    result.insert(result.end(), line.begin(), line.end());
  }
  return result;
}

inline Row contracted(const Example& example, const detail::ScatterAdd& scatter) {
  const std::vector<double> indices = elements_of(example, scatter.indices);
  const std::vector<double> rows = elements_of(example, scatter.rows);
  const Dims& box = example.program.shape;
  std::vector<Sum> sums(box[0] * box[1]);
  for (int64 row = 0; row < std::ssize(indices); ++row) {
    const auto entry = static_cast<int64>(indices[row]);
    for (int64 j = 0; j < box[1] && entry >= 0 && entry < box[0]; ++j) {
      sums[entry * box[1] + j].add(rows[row * box[1] + j]);
    }
  }
  Row result;
  for (const Sum& sum : sums) result.push_back(sum.bounded(scatter.rows.dtype, 0));
  return result;
}

/// The product at each index of the box, in row-major order. Empty if there is no contraction.
inline Row contracted(const Example& example) {
  const detail::Program& program = example.program;
  if (!program.call) return {};
  const detail::Family* family = program.call->family;
  if (family == &detail::matmul_family()) return contracted(example, detail::Matmul(program));
  if (family == &detail::attention_family()) return contracted(example, detail::Attention(program));
  if (family == &detail::convolution_family())
    return contracted(example, detail::Convolution(program));
  return contracted(example, detail::ScatterAdd(program));
}

}  // namespace tilery::test::oracle
