// The matrix family's options, as C++ gives them to a call and to a plan.
#include <gtest/gtest.h>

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

}  // namespace
}  // namespace tilery::test
