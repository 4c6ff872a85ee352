// The matrix family's options, as C++ gives them to a call and to a plan.
#include <gtest/gtest.h>

#include <numbers>

#include <tilery/tilery.hpp>

#include "support/errors.hpp"

namespace tilery::test {
namespace {

using Floats = std::vector<float>;

Floats elements(const Tensor& x) { return {x.data<float>(), x.data<float>() + x.size()}; }

const Floats ramp = {1, 2, 3, 4, 5, 6};
const Floats ones(6, 1);

TEST(Matrix, LinearIsAMatmulAndABias) {
  const Tensor x = Tensor::from_pointer(ramp.data(), {2, 3});
  const Tensor bias = Tensor::from_pointer(ramp.data(), {2});
  EXPECT_EQ(elements(matmul(x, x.permute({1, 0}), {.tf32 = true})), (Floats{14, 32, 32, 77}));
  EXPECT_EQ(elements(linear(x, x, bias)), (Floats{15, 34, 33, 79}));
}

TEST(Matrix, AQuantizedWeightGoesToLinear) {
  const Floats given = {-2, 13, 0, 30, 15, 1};
  const Tensor weight = Tensor::from_pointer(given.data(), {3, 2});
  const Quantized packed = quantize(weight, "int4", {.zero_points = true});
  EXPECT_EQ(elements(dequantize(packed)), given);
  const auto layer = fuse([](const Expr& x, const Expr& w) {
    return linear(x, quantize(w, "int4", {.group = 2, .zero_points = true}));
  });
  const Tensor x = Tensor::from_pointer(ramp.data(), {2});
  EXPECT_EQ(elements(linear(x, packed)), (Floats{24, 60, 17}));
  EXPECT_EQ(elements(layer(x, weight)), (Floats{24, 60, 17}));
  EXPECT_FALSE(quantize(weight, "int8").zeros);
}

TEST(Matrix, ScalesAndGroups) {
  const Tensor x = Tensor::from_pointer(ramp.data(), {2, 3});
  const Tensor codes = astype(x, DType::int8);
  const Tensor scales = Tensor::from_pointer(ramp.data(), {2, 1});
  EXPECT_EQ(elements(scaled_matmul(codes, codes.permute({1, 0}), {.a_scales = scales})),
            (Floats{14, 32, 64, 154}));
  const std::array<std::int32_t, 2> ends = {0, 1};
  EXPECT_EQ(elements(grouped_matmul(x, Tensor::from_pointer(ramp.data(), {2, 3, 1}),
                                    Tensor::from_pointer(ends.data(), {2}))),
            (Floats{32, 0}));
}

TEST(Matrix, TheLossOfEqualLogitsIsTheLogarithmOfTheClasses) {
  const Tensor x = Tensor::from_pointer(ramp.data(), {2, 3});
  const std::array<std::int64_t, 2> labels = {1, 7};
  const Tensor losses = linear_cross_entropy(
      x, Tensor::from_pointer(ones.data(), {2, 3}), Tensor::from_pointer(labels.data(), {2}),
      {.ignore_index = 7, .reduction = "none", .softcap = 2});
  EXPECT_FLOAT_EQ(elements(losses)[0], std::numbers::ln2_v<float>);
  EXPECT_EQ(elements(losses)[1], 0);
}

TEST(Matrix, PairsAreHeightThenWidth) {
  const Tensor x = Tensor::from_pointer(ramp.data(), {1, 1, 2, 3});
  const Tensor filter = Tensor::from_pointer(ones.data(), {1, 1, 1, 2});
  const Floats expected = {1, 5, 4, 11};
  EXPECT_EQ(elements(conv2d(x, filter, {}, {.stride = {1, 2}, .padding = {0, 1}})), expected);
  EXPECT_EQ(elements(plan("conv2d", {x, filter, std::nullopt, Axes{1, 2}, Axes{0, 1}})(x, filter)),
            expected);
}

TEST(Matrix, APlanTellsStrideAndPaddingAndDilationApart) {
  const Tensor x = Tensor::from_pointer(ramp.data(), {1, 1, 2, 3});
  const Tensor filter = Tensor::from_pointer(ones.data(), {1, 1, 1, 1});
  const auto strided = plan("conv2d", {x, filter, std::nullopt, 2, 0, 1});
  EXPECT_EQ(elements(strided(x, filter, std::nullopt, 2, 0, 1)), (Floats{1, 3}));
  const auto padded = plan("conv2d", {x, filter, std::nullopt, 1, 1, 1});
  EXPECT_TRUE(throws([&] { padded(x, filter, std::nullopt, 2, 0, 1); }, "stride was planned as"));
}

TEST(Matrix, KeyLengthsMoveTheCausalDiagonal) {
  const Tensor k = Tensor::from_pointer(ones.data(), {1, 1, 6, 1});
  const Tensor v = Tensor::from_pointer(ramp.data(), {1, 1, 6, 1});
  const Tensor q = k.slice(2, 0, 3);
  const std::int32_t count = 2;
  const Tensor lengths = Tensor::from_pointer(&count, {1});
  const Floats expected = {0, 1, 1.5};
  EXPECT_EQ(elements(attention(q, k, v, {.causal = true, .scale = 0, .key_lengths = lengths})),
            expected);
  EXPECT_EQ(elements(plan("attention", {q, k, v, true, 0.0, lengths})(q, k, v, true, 0.0, lengths)),
            expected);
}

TEST(Matrix, AttentionTakesAWindowAndGivesItsLogSumExp) {
  const Tensor k = Tensor::from_pointer(ones.data(), {1, 1, 6, 1});
  const Tensor v = Tensor::from_pointer(ramp.data(), {1, 1, 6, 1});
  const auto [y, lse] = attention_with_lse(k, k, v, {.causal = true, .scale = 0, .window = 2});
  EXPECT_EQ(elements(y), (Floats{1, 1.5, 2.5, 3.5, 4.5, 5.5}));
  EXPECT_EQ(elements(lse)[0], 0);
  EXPECT_FLOAT_EQ(elements(lse)[5], std::numbers::ln2_v<float>);
}

TEST(Matrix, AttentionTakesAScoreFunction) {
  const auto later_keys = fuse([](const Expr& k, const Expr& v) {
    return flex_attention(k, k, v, [](const Expr& scores) {
      return where(positions(scores, 3) >= positions(scores, 2), scores, -1e9);
    });
  });
  const Tensor k = Tensor::from_pointer(ones.data(), {1, 1, 2, 1});
  EXPECT_EQ(elements(later_keys(k, Tensor::from_pointer(ramp.data(), {1, 1, 2, 1}))),
            (Floats{1.5, 2}));
}

}  // namespace
}  // namespace tilery::test
