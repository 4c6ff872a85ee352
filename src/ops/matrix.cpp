// Matmul and convolution: the rules for their shapes and dtypes.
#include <algorithm>

#include "families/convolution/convolution.hpp"
#include "families/matmul/matmul.hpp"
#include "graph/expr.hpp"
#include "graph/promotion.hpp"
#include "graph/terms.hpp"
#include "graph/views.hpp"
#include "ops/operands.hpp"

namespace tilery::detail::graph {
namespace {

/// By NumPy's rules: a vector is a matrix of one row on the left, and of one column on the right.
Term product(const OperatorCall& call, const Term& a, const Term& b, bool tf32) {
  const Term left = a->shape.size() == 1 ? reshape(a, {1, a->shape[0]}) : a;
  const Term right = b->shape.size() == 1 ? reshape(b, {b->shape[0], 1}) : b;
  for (int back = 3; back <= std::min(left->shape.size(), right->shape.size()); ++back) {
    const std::int64_t own = *(left->shape.end() - back);
    const std::int64_t other = *(right->shape.end() - back);
    require(own == other || own == 1 || other == 1, call, 0, 1,
            "the axes before the last two must broadcast together");
  }
  const Term result = matmul(left, right, tf32);
  Dims shape = std::span(result->shape.begin(), result->shape.end() - 2);
  if (a->shape.size() > 1) shape.push_back(*(result->shape.end() - 2));
  if (b->shape.size() > 1) shape.push_back(result->shape.back());
  return reshape(result, shape);
}

Term matmul_graph(OperatorCall& call) {
  require_one_dtype(call, 2);
  const Dims& a = call[0]->shape;
  const Dims& b = call[1]->shape;
  require(!a.empty() && !b.empty(), call, 0, 1, "the ranks must be 1 or more");
  require(a.back() == b[std::max(b.size() - 2, 0)], call, 0, 1,
          "a must have as many columns as b has rows");
  return product(call, operand(call, 0), operand(call, 1), flag(call, 2));
}

Term linear_graph(OperatorCall& call) {
  require_one_dtype(call, 3);
  const Dims& x = call[0]->shape;
  const Dims& weight = call[1]->shape;
  require(!x.empty() && (weight.size() == 1 || weight.size() == 2) && x.back() == weight.back(),
          call, 0, 1, "x must be (..., in), and weight (out, in) or (in,)");
  const Term right = weight.size() == 2 ? transposed(operand(call, 1)) : operand(call, 1);
  const Term result = product(call, operand(call, 0), right, flag(call, 3));
  if (!call[2]) return result;
  const Dims& bias = call[2]->shape;
  require(bias.empty() || bias == Dims(std::span(weight.begin(), weight.end() - 1)), call, 1, 2,
          "bias must have one element for each row of weight, or rank 0");
  return result + call[2];
}

ConvolutionOptions::Pair pair_of(const OperatorCall& call, std::size_t index, std::int64_t least) {
  constexpr std::int64_t most = std::numeric_limits<std::int32_t>::max();
  const Dims& listed = *std::get<const Dims*>(call.arguments[index]);
  const auto fits = [&](std::int64_t value) { return value >= least && value <= most; };
  if (listed.empty() || listed.size() > 2 || !std::ranges::all_of(listed, fits)) {
    throw_error(Error::Kind::value, call.parameters[index].name,
                " must be one or two integers in [", least, ", ", most, "], got ", listed);
  }
  return {listed[0], listed.back()};
}

Term conv2d_graph(OperatorCall& call) {
  require_one_dtype(call, 3);
  const Dims& x = call[0]->shape;
  const Dims& weight = call[1]->shape;
  require((x.size() == 3 || x.size() == 4) && weight.size() == 4 && *(x.end() - 3) == weight[1],
          call, 0, 1,
          "x must be ([images,] channels, height, width), and weight (filters, channels, height, "
          "width)");
  require(!call[2] || call[2]->shape == Dims{weight[0]}, call, 1, 2,
          "bias must have one element for each filter");
  const ConvolutionOptions options{.stride = pair_of(call, 3, 1),
                                   .padding = pair_of(call, 4, 0),
                                   .dilation = pair_of(call, 5, 1),
                                   .tf32 = flag(call, 6) && call.dtype == DType::float32};
  const Term image =
      x.size() == 4 ? operand(call, 0) : reshape(operand(call, 0), {1, x[0], x[1], x[2]});
  for (int side = 0; side < 2; ++side) {
    const std::int64_t padded = image->shape[side + 2] + (2 * options.padding[side]);
    const std::int64_t taps = weight[side + 2];
    require(taps > 0 && padded > 0 && taps - 1 <= (padded - 1) / options.dilation[side], call, 0, 1,
            join("a filter must have pixels, and with dilation ", Dims(options.dilation),
                 " fit in the image with padding ", Dims(options.padding)));
  }
  Term result = convolution(image, operand(call, 1), options);
  if (call[2]) result = result + reshape(call[2], {weight[0], 1, 1});
  return reshape(result, std::span(result->shape.end() - x.size(), result->shape.end()));
}

}  // namespace

Rows matrix_rows() {
  const Parameter weight{"weight", Role::follower};
  const Parameter bias{"bias", Role::follower, "None"};
  const Parameter tf32{"tf32", Role::flag, "False"};
  return {
      {"matmul",
       {{"a"}, {"b", Role::follower}, tf32},
       typing::floats,
       "matmul",
       2,
       "The matrix product over the last two axes. The others broadcast, and either may be a "
       "vector.",
       matmul_graph},
      {"linear",
       {{"x"}, weight, bias, tf32},
       typing::floats,
       "nn.functional.linear",
       2,
       "x @ weight.T + bias.",
       linear_graph},
      {"conv2d",
       {{"x"},
        weight,
        bias,
        {"stride", Role::pair, "1"},
        {"padding", Role::pair, "0"},
        {"dilation", Role::pair, "1"},
        tf32},
       typing::wide_floats,
       "nn.functional.conv2d",
       2,
       "Slides each filter over (images, channels, height, width), and adds the bias.",
       conv2d_graph},
  };
}

}  // namespace tilery::detail::graph
