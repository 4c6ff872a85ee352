// The depthwise families: a convolution in which each filter has one channel or a few, and the
// gradient of its filters.
#pragma once

#include <array>

#include "families/convolution/convolution.hpp"

namespace tilery::detail {

const Family& depthwise_family();
const Family& depthwise_gradient_family();

/// What a call does. A thread of a GPU takes a patch of the outputs.
struct DepthwiseShape : ConvolutionOptions {
  static constexpr std::int64_t most_taps = 81;

  DepthwiseShape(const ConvolutionOptions& options, const Dims& image, const Dims& filters);
  /// From a call's attributes.
  DepthwiseShape(const Attributes& attributes, const Dims& image);

  /// Whether a thread can hold a filter, and the kernels' indices fit 32 bits.
  [[nodiscard]] bool has_kernel() const;
  [[nodiscard]] std::int64_t patches() const;
  [[nodiscard]] std::int64_t planes() const { return channels * fan; }
  /// Into how many sums the filters' gradient is cut.
  [[nodiscard]] std::int64_t parts() const;

  std::int64_t images;
  std::int64_t channels;    ///< Of the result.
  std::int64_t fan;         ///< The channels of a group, and so the planes of a filter.
  std::int64_t multiplier;  ///< The filters of a group.
  Pair taps;
  Pair windows = {};
  Pair patch = {};
  Pair patches_along = {};
};

namespace graph {

/// The operands have one `storage`, and `bias` may be empty. The result is rounded to `dtype`.
Term depthwise(const Term& image, const Term& filters, const Term& bias,
               const ConvolutionOptions& options, DType dtype);
Term depthwise_filter_gradient(const Term& image, const Term& cotangent, const Dims& filters,
                               const ConvolutionOptions& options);

}  // namespace graph

namespace evaluator {
Candidate depthwise_candidate(const Program& program);
}
namespace emitter {
std::vector<Candidate> depthwise_candidates(const Program& program);
}

}  // namespace tilery::detail
