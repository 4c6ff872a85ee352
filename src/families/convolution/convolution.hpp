// The convolution family, in two dimensions. Both devices run it as an implicit GEMM.
#pragma once

#include <array>

#include "graph/family.hpp"
#include "plan/launch.hpp"

namespace tilery::detail {

const Family& convolution_family();

struct ConvolutionOptions {
  using Pair = std::array<std::int64_t, 2>;  ///< Along the height, then the width.

  static ConvolutionOptions of(const Attributes& a) {
    return {{a[0], a[1]}, {a[2], a[3]}, {a[4], a[5]}, a[6] != 0};
  }
  [[nodiscard]] Attributes attributes() const {
    return {stride[0], stride[1], padding[0], padding[1], dilation[0], dilation[1], tf32 ? 1 : 0};
  }
  /// The output's extent along the height (0) or the width (1), given the two operands' shapes.
  [[nodiscard]] std::int64_t windows_along(int side, const Dims& image, const Dims& filters) const {
    const std::int64_t reach = ((filters[2 + side] - 1) * dilation[side]) + 1;
    return ((image[2 + side] + (2 * padding[side]) - reach) / stride[side]) + 1;
  }

  Pair stride = {1, 1};
  Pair padding = {0, 0};  ///< Zeros on both sides.
  Pair dilation = {1, 1};
  bool tf32 = false;  ///< As a Matmul's.
};

namespace graph {

/// The operands are as below, and the filters fit the padded image.
Term convolution(const Term& image, const Term& filters, const ConvolutionOptions& options);

}  // namespace graph

/// A program's call. Its shape is (images, height, width, filters). The operands have one dtype,
/// which is no fp8.
struct Convolution : ConvolutionOptions {
  explicit Convolution(const Program& program)
      : ConvolutionOptions(of(program.call->attributes)),
        image(program.call->operands[0]),
        filters(program.call->operands[1]) {}

  StridedArray image;    ///< (images, channels, height, width)
  StridedArray filters;  ///< (filters, channels, height, width)
};

namespace evaluator {
std::vector<Candidate> convolution_candidates(const Program& program, const InstructionSet& set);
}
namespace emitter {
std::vector<Candidate> convolution_candidates(const Program& program, const Machine& machine);
}

}  // namespace tilery::detail
