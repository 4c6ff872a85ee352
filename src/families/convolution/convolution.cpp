#include "families/convolution/convolution.hpp"

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <utility>

#include "families/matmul/matmul.hpp"
#include "graph/memory_order.hpp"
#include "graph/terms.hpp"
#include "graph/views.hpp"
#include "plan/axes.hpp"

namespace tilery::detail {
namespace graph {
namespace {

bool is_channels_last(const StridedArray& x) {
  const std::int64_t pixel = std::abs(x.strides[x.shape[3] > 1 ? 3 : 2]);
  return x.shape[1] > 1 && x.strides[1] != 0 && std::abs(x.strides[1]) < pixel;
}

Dims channels_last_strides(const Dims& shape) {
  return compact_strides_like(shape, std::array{Dims{4, 1, 3, 2}});
}

class ConvolutionFamily final : public Family {
 public:
  ConvolutionFamily() : Family("convolution", {}) {}

  [[nodiscard]] std::vector<Result> results(std::span<const Term> operands,
                                            const Attributes& attributes) const override {
    const Dims& image = operands[0]->shape;
    const Dims& filters = operands[1]->shape;
    const auto options = ConvolutionOptions::of(attributes);
    return {{{image[0], filters[0], options.windows_along(0, image, filters),
              options.windows_along(1, image, filters)},
             operands[0]->type}};
  }

  /// Each window of the padded image is a row of one matrix, and each filter a column of the other.
  [[nodiscard]] std::vector<Term> decompose(std::span<const Term> operands,
                                            const Attributes& attributes) const override {
    const auto options = ConvolutionOptions::of(attributes);
    const Term& filters = operands[1];
    Term x = operands[0];
    for (int side = 0; side < 2; ++side) {
      x = pad(x, 2 + side, options.padding[side], options.padding_after(side),
              constant(0, x->type));
    }
    for (int side = 0; side < 2; ++side) {
      x = windows(x, 2 + side, filters->shape[2 + side], options.stride[side],
                  options.dilation[side]);
    }
    const std::int64_t groups = options.groups;
    const Dims pixels = {x->shape[0], x->shape[2], x->shape[3], -1};
    const Term rows =
        reshape(permute(x, {0, 2, 3, 1, 4, 5}), {pixels[0] * pixels[1] * pixels[2], groups, -1});
    const Term columns = transposed(reshape(filters, {groups, filters->shape[0] / groups, -1}));
    const Term sums = matmul(permute(rows, {1, 0, 2}), columns, options.tf32);
    return {permute(reshape(permute(sums, {1, 0, 2}), pixels), {0, 3, 1, 2})};
  }

  [[nodiscard]] Dims result_strides(const Dims& shape, const StridedArray& image) const override {
    return is_channels_last(image) ? channels_last_strides(shape) : row_major_strides(shape);
  }
  [[nodiscard]] bool writes_well(const StridedArray& result) const override {
    return result.strides[1] == 1 || result.strides[3] == 1;
  }
  /// TMA walks the windows of an image only if each pixel's channels are whole vectors.
  [[nodiscard]] std::optional<Dims> better_strides(std::span<const StridedArray> operands,
                                                   std::size_t index) const override {
    const StridedArray& x = operands[index];
    if (is_channels_last(x) || x.shape[1] * size_of(x.dtype) % 16 != 0) return std::nullopt;
    return channels_last_strides(x.shape);
  }
  [[nodiscard]] std::optional<bool> arrange(Program& program, const IndexMap& map) const override {
    return ResultAxes(program, map).keep_whole({0, 2, 3, 1});
  }

  [[nodiscard]] std::vector<Candidate> cpu_candidates(
      const Program& program, const evaluator::InstructionSet& set) const override {
    return group_by_group(
        program, [&](const Program& own) { return evaluator::convolution_candidates(own, set); });
  }
  [[nodiscard]] std::vector<Candidate> cuda_candidates(
      const Program& program, const emitter::Machine& machine) const override {
    return emitter::convolution_candidates(program, machine);
  }
  [[nodiscard]] std::string tuning_tag() const override { return "1"; }
};

/// The attributes are the filters' height and width, and then the convolution's.
class FilterGradientFamily final : public Family {
 public:
  FilterGradientFamily() : Family("filter gradient", {}) {}

  [[nodiscard]] std::vector<Result> results(std::span<const Term> operands,
                                            const Attributes& attributes) const override {
    return {{{operands[1]->shape[1], operands[0]->shape[1], attributes[0], attributes[1]},
             operands[0]->type}};
  }

  [[nodiscard]] Dims result_strides(const Dims& shape,
                                    const StridedArray& /*image*/) const override {
    return channels_last_strides(shape);
  }
  [[nodiscard]] std::optional<Dims> better_strides(std::span<const StridedArray> operands,
                                                   std::size_t index) const override {
    return index == 0 ? convolution_family().better_strides(operands, 0) : std::nullopt;
  }
  [[nodiscard]] std::optional<bool> arrange(Program& program, const IndexMap& map) const override {
    return ResultAxes(program, map).keep_whole({2, 3, 1, 0});
  }

  [[nodiscard]] std::vector<Candidate> cpu_candidates(
      const Program& program, const evaluator::InstructionSet& set) const override {
    return evaluator::filter_gradient_candidates(program, set);
  }
  [[nodiscard]] std::vector<Candidate> cuda_candidates(
      const Program& program, const emitter::Machine& machine) const override {
    return emitter::filter_gradient_candidates(program, machine);
  }
};

}  // namespace

Term convolution_filter_gradient(const Term& image, const Term& cotangent,
                                 ConvolutionOptions::Pair taps, const ConvolutionOptions& options) {
  Attributes attributes = options.attributes();
  attributes.insert(attributes.begin(), taps.begin(), taps.end());
  return sum_of_products(filter_gradient_family(), {image, cotangent}, std::move(attributes));
}

Term convolution(const Term& image, const Term& filters, const ConvolutionOptions& options) {
  return sum_of_products(convolution_family(), {image, filters}, options.attributes());
}

}  // namespace graph

const Family& convolution_family() {
  static const auto& family = *new graph::ConvolutionFamily;
  return family;
}

const Family& filter_gradient_family() {
  static const auto& family = *new graph::FilterGradientFamily;
  return family;
}

std::vector<Candidate> group_by_group(
    const Program& program, const std::function<std::vector<Candidate>(const Program&)>& list) {
  ConvolutionOptions options = ConvolutionOptions::of(program.call->attributes);
  const std::int64_t groups = std::exchange(options.groups, 1);
  if (groups == 1) return list(program);
  auto lists = std::make_shared<std::vector<std::vector<Candidate>>>();
  for (std::int64_t group = 0; group < groups; ++group) {
    const auto cut = [&](StridedArray& array, int axis) {
      array.shape[axis] /= groups;
      array.offset += group * array.shape[axis] * array.strides[axis];
    };
    Program own = program;
    for (StridedArray* array : arrays_of(own)) cut(*array, 3);
    own.shape[3] /= groups;
    cut(own.call->operands[0], 1);
    cut(own.call->operands[1], 0);
    own.call->attributes = options.attributes();
    lists->push_back(list(own));
  }
  std::vector<Candidate> candidates = lists->front();
  for (std::size_t index = 0; index < candidates.size(); ++index) {
    candidates[index].launches = [lists, index] {
      std::vector<Launch> all;
      for (const std::vector<Candidate>& own : *lists)
        std::ranges::move(own[std::min(index, own.size() - 1)].launches(), std::back_inserter(all));
      return all;
    };
  }
  return candidates;
}

FilterGradient::FilterGradient(const Program& program)
    : forward(ConvolutionOptions::of(
                  {program.call->attributes.begin() + 2, program.call->attributes.end()}),
              program.call->operands[0],
              {program.shape[3], program.shape[2], program.shape[0], program.shape[1]}),
      cotangent(program.call->operands[1]) {}

}  // namespace tilery::detail
