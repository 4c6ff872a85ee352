// The families of a convolution in two dimensions, and of its filters' gradient. Both devices run
// each as an implicit GEMM.
#pragma once

#include <array>
#include <functional>

#include "graph/family.hpp"
#include "plan/launch.hpp"

namespace tilery::detail {

const Family& convolution_family();
const Family& filter_gradient_family();

struct ConvolutionOptions {
  using Pair = std::array<std::int64_t, 2>;  ///< Along the height, then the width.

  /// A surplus and groups are listed only if there are any, which keeps the keys of users' tuning
  /// files.
  static ConvolutionOptions of(const Attributes& a) {
    return {{a[0], a[1]},
            {a[2], a[3]},
            {a[4], a[5]},
            a[6] != 0,
            a.size() > 8 ? Pair{a[7], a[8]} : Pair{},
            a.size() > 9 ? a[9] : 1};
  }
  [[nodiscard]] Attributes attributes() const {
    Attributes all = {stride[0],   stride[1],   padding[0],  padding[1],
                      dilation[0], dilation[1], tf32 ? 1 : 0};
    if (surplus != Pair{} || groups > 1) all.insert(all.end(), surplus.begin(), surplus.end());
    if (groups > 1) all.push_back(groups);
    return all;
  }
  /// The padding below the image (0), or to its right (1).
  [[nodiscard]] std::int64_t padding_after(int side) const { return padding[side] + surplus[side]; }
  /// The output's extent along the height (0) or the width (1), given the two operands' shapes.
  [[nodiscard]] std::int64_t windows_along(int side, const Dims& image, const Dims& filters) const {
    const std::int64_t reach = ((filters[2 + side] - 1) * dilation[side]) + 1;
    return ((image[2 + side] + padding[side] + padding_after(side) - reach) / stride[side]) + 1;
  }

  Pair stride = {1, 1};
  Pair padding = {0, 0};  ///< Zeros on both sides.
  Pair dilation = {1, 1};
  bool tf32 = false;      ///< As a Matmul's.
  Pair surplus = {0, 0};  ///< How many more zeros come after the image than before it.
  std::int64_t groups = 1;
};

namespace graph {

/// The operands are as below, and the filters fit the padded image.
Term convolution(const Term& image, const Term& filters, const ConvolutionOptions& options);
/// The cotangent of filters with those taps, given the result's as (all windows, filters).
Term convolution_filter_gradient(const Term& image, const Term& cotangent,
                                 ConvolutionOptions::Pair taps, const ConvolutionOptions& options);

}  // namespace graph

/// A program's call. Its shape is (images, height, width, filters). The operands have one dtype,
/// which is no fp8.
struct Convolution : ConvolutionOptions {
  explicit Convolution(const Program& program)
      : ConvolutionOptions(of(program.call->attributes)),
        image(program.call->operands[0]),
        filters(program.call->operands[1]) {}

  Convolution(const ConvolutionOptions& options, const StridedArray& read, const Dims& weights)
      : ConvolutionOptions(options), image(read), filters{read.dtype, weights} {}

  [[nodiscard]] std::int64_t windows(int side) const {
    return windows_along(side, image.shape, filters.shape);
  }

  StridedArray image;    ///< (images, channels, height, width)
  StridedArray filters;  ///< (filters, channels / groups, height, width)
};

/// Runs a convolution's groups one after another, each by the same one of its own candidates.
std::vector<Candidate> group_by_group(
    const Program& program, const std::function<std::vector<Candidate>(const Program&)>& list);

/// A program's call. Its shape is (height, width, channels, filters), those of the filters.
struct FilterGradient {
  explicit FilterGradient(const Program& program);

  Convolution forward;     ///< Only the shape of its filters is known.
  StridedArray cotangent;  ///< (all windows, filters)
};

namespace evaluator {
std::vector<Candidate> filter_gradient_candidates(const Program& program,
                                                  const InstructionSet& set);
std::vector<Candidate> convolution_candidates(const Program& program, const InstructionSet& set);
}  // namespace evaluator
namespace emitter {
std::vector<Candidate> filter_gradient_candidates(const Program& program, const Machine& machine);
std::vector<Candidate> convolution_candidates(const Program& program, const Machine& machine);
}  // namespace emitter

}  // namespace tilery::detail
