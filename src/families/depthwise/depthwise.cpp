#include "families/depthwise/depthwise.hpp"

#include <algorithm>

#include <tilery/core/arithmetic.hpp>

#include "graph/memory_order.hpp"
#include "graph/terms.hpp"
#include "graph/views.hpp"

namespace tilery::detail {
namespace graph {
namespace {

/// The attributes start with the result's dtype and the filters' shape.
constexpr std::size_t own_attributes = 5;

Attributes attributes_of(DType dtype, const Dims& filters, const ConvolutionOptions& options) {
  Attributes all = options.attributes();
  all.insert(all.begin(), filters.begin(), filters.end());
  all.insert(all.begin(), static_cast<std::int64_t>(dtype));
  return all;
}

class DepthwiseFamily final : public Family {
 public:
  DepthwiseFamily(std::string name, bool is_gradient)
      : Family(std::move(name), {.takes_epilogue = false}), is_gradient_(is_gradient) {}

  [[nodiscard]] std::vector<Result> results(std::span<const Term> operands,
                                            const Attributes& attributes) const override {
    const DepthwiseShape own(attributes, operands[0]->shape);
    return {{is_gradient_ ? Dims{own.parts(), own.taps[0], own.taps[1], own.planes()}
                          : Dims{own.images, own.channels, own.windows[0], own.windows[1]},
             static_cast<DType>(attributes[0])}};
  }

  [[nodiscard]] Dims result_strides(const Dims& shape, const StridedArray& image) const override {
    return is_gradient_ ? row_major_strides(shape)
                        : compact_strides_like(shape, {&image.strides, 1});
  }
  [[nodiscard]] bool writes_well(const StridedArray& result) const override {
    return !is_gradient_ && result.strides[1] == 1;
  }

  [[nodiscard]] std::vector<Candidate> cpu_candidates(
      const Program& program, const evaluator::InstructionSet& /*set*/) const override {
    return {evaluator::depthwise_candidate(program)};
  }
  [[nodiscard]] std::vector<Candidate> cuda_candidates(
      const Program& program, const emitter::Machine& /*machine*/) const override {
    return emitter::depthwise_candidates(program);
  }

 private:
  bool is_gradient_;
};

}  // namespace

Term depthwise(const Term& image, const Term& filters, const Term& bias,
               const ConvolutionOptions& options, DType dtype) {
  std::vector<Term> operands = {image, permute(filters, {1, 0, 2, 3})};
  if (bias) operands.push_back(reshape(bias, {1, -1, 1, 1}));
  return call(depthwise_family(), std::move(operands),
              attributes_of(dtype, filters->shape, options))
      .front();
}

Term depthwise_filter_gradient(const Term& image, const Term& cotangent, const Dims& filters,
                               const ConvolutionOptions& options) {
  const Term parts = call(depthwise_gradient_family(), {image, cotangent},
                          attributes_of(image->type, filters, options))
                         .front();
  const Term sums = reduce(Reduction::sum, parts, {0});
  return permute(reshape(sums, {filters[2], filters[3], filters[0], filters[1]}), {2, 3, 0, 1});
}

}  // namespace graph

const Family& depthwise_family() {
  static const auto& family = *new graph::DepthwiseFamily("depthwise", false);
  return family;
}

const Family& depthwise_gradient_family() {
  static const auto& family = *new graph::DepthwiseFamily("depthwise gradient", true);
  return family;
}

DepthwiseShape::DepthwiseShape(const ConvolutionOptions& options, const Dims& image,
                               const Dims& filters)
    : ConvolutionOptions(options),
      images(image[0]),
      channels(filters[0]),
      fan(filters[1]),
      multiplier(filters[0] / (image[1] / fan)),
      taps{filters[2], filters[3]} {
  for (const int side : {1, 0}) {
    windows[side] = windows_along(side, image, filters);
    // About 32 sums fit beside a filter. Of the sizes near that, take the one that wastes least.
    const std::int64_t most = (side == 1 ? (windows_along(0, image, filters) == 1 ? 16 : 8) : 4) /
                              (stride[side] * dilation[side] > 1 ? 2 : 1);
    patches_along[side] = divide_up(windows[side], most);
    patch[side] = divide_up(windows[side], patches_along[side]);
  }
}

DepthwiseShape::DepthwiseShape(const Attributes& attributes, const Dims& image)
    : DepthwiseShape(of({attributes.begin() + graph::own_attributes, attributes.end()}), image,
                     std::span(attributes).subspan(1, 4)) {}

bool DepthwiseShape::has_kernel() const {
  constexpr std::int64_t longest_row = 256;
  constexpr std::int64_t most_threads = std::int64_t{1} << 30;
  const auto fits = [&](int side) {
    return (patch[side] * stride[side]) + (taps[side] * dilation[side]) <= longest_row &&
           (windows[side] * stride[side]) + padding[side] < most_threads;
  };
  return taps[0] * taps[1] <= most_taps && fits(0) && fits(1) &&
         patches() < most_threads / planes();
}

std::int64_t DepthwiseShape::patches() const {
  return images * patches_along[0] * patches_along[1];
}

std::int64_t DepthwiseShape::parts() const {
  // This many threads about fill an H100 once, and a longer run of patches would lose accuracy.
  constexpr std::int64_t threads = 1 << 16;
  constexpr std::int64_t longest_run = 64;
  return std::clamp(threads / planes(), divide_up(patches(), longest_run), patches());
}

}  // namespace tilery::detail
