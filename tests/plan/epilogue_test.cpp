// What joins a contraction's kernel, and the box and factors that back ends are given.
#include <gtest/gtest.h>

#include <tilery/operators.hpp>

#include "families/attention/attention.hpp"
#include "families/matmul/matmul.hpp"
#include "guarantees.hpp"

namespace tilery::test {
namespace {

using detail::Matmul;
using detail::Program;

Matmul matmul_of(const Program& program) { return Matmul(program); }

std::int64_t contractions(const std::vector<Program>& programs) {
  return std::ranges::count_if(programs, [](const Program& each) { return each.call.has_value(); });
}

Expr heads(const Expr& x, std::int64_t size) {
  return x.reshape({x.shape(0), x.shape(1), -1, size}).permute({0, 2, 1, 3});
}

const auto plain = [](const Expr& a, const Expr& b) { return matmul(a, b); };

TEST(Epilogue, BatchesFoldIntoRows) {
  const auto programs =
      programs_for(plain, {array({4, 3, 50, 32}), array({24, 32}).permute({1, 0})});
  ASSERT_EQ(programs.size(), 1);
  EXPECT_EQ(programs[0].shape, (Dims{600, 24}));
  EXPECT_EQ(matmul_of(programs[0]).left.strides, (Dims{32, 1}));
  EXPECT_EQ(matmul_of(programs[0]).right.strides, (Dims{1, 32}));
  EXPECT_EQ(footprint_of(programs[0]).bytes, 2 * ((600 * 32) + (24 * 32) + (600 * 24)));
}

TEST(Epilogue, TakesANarrowResidualThatANormReads) {
  const auto programs = programs_for(
      [](Expr x, Expr weight, Expr residual) {
        const Expr sum = residual + linear(x, weight);
        return std::pair(sum, layer_norm(sum));
      },
      {array({8192, 256}), array({768, 256}), array({8192, 768})});
  ASSERT_EQ(programs.size(), 2);
  EXPECT_EQ(programs[0].inputs.size(), 1);
}

TEST(Epilogue, ABatchOfVectorsIsAMatrix) {
  const Tensor last_tokens = array({8, 5, 32}).slice(1, 4, 5);
  EXPECT_EQ(programs_for(plain, {last_tokens, array({32, 24})})[0].shape, (Dims{8, 24}));
  EXPECT_EQ(programs_for(plain, {array({24, 32}), array({8, 32, 1})})[0].shape, (Dims{24, 8}));
}

TEST(Epilogue, ABroadcastFactorIsOnlyStrides) {
  const auto body = [](const Expr& a, const Expr& b) { return matmul(exp(a), b); };
  const auto programs = programs_for(body, {array({80, 32}), array({6, 32, 24})});
  ASSERT_EQ(programs.size(), 2);
  EXPECT_EQ(programs[0].shape, Dims{80 * 32});
  EXPECT_EQ(matmul_of(programs[1]).left.strides, (Dims{0, 32, 1}));
  EXPECT_EQ(matmul_of(programs[1]).left.dtype, DType::bfloat16);
}

TEST(Epilogue, TakesAllThePointwiseWork) {
  const auto body = [](const Expr& x, const Expr& w, const Expr& bias, const Expr& residual) {
    const Expr h = linear(x, w, bias);
    return std::pair(astype(clamp((gelu(h) * 0.5) + residual, {.max = 3}), DType::float32), h);
  };
  const auto programs =
      programs_for(body, {array({4, 50, 32}), array({24, 32}), array({24}), array({4, 50, 24})});
  ASSERT_EQ(programs.size(), 1);
  EXPECT_EQ(programs[0].shape, (Dims{200, 24}));
  EXPECT_EQ(programs[0].outputs.size(), 2);
}

TEST(Epilogue, SplitColumnsBecomeABatchOnlyIfTilesStayFull) {
  const auto programs = [](std::int64_t size) {
    const auto body = [size](const Expr& x, const Expr& w, const Expr& angle) {
      return heads(linear(x, w), size) * angle;
    };
    return programs_for(body, {array({2, 70, 32}), array({256, 32}), array({70, size})});
  };
  ASSERT_EQ(programs(64).size(), 1);
  EXPECT_EQ(programs(64)[0].shape, (Dims{2, 4, 70, 64}));
  ASSERT_EQ(programs(8).size(), 2);
  EXPECT_EQ(programs(8)[0].shape, (Dims{140, 256}));
}

TEST(Epilogue, AReductionReadsTheProductRounded) {
  const auto body = [](const Expr& a, const Expr& b) { return softmax(matmul(a, b)); };
  const auto programs = programs_for(body, {array({50, 32}), array({32, 24})});
  ASSERT_EQ(programs.size(), 2);
  EXPECT_EQ(programs[0].outputs[0].array.dtype, DType::bfloat16);
}

TEST(Epilogue, NoProductIsComputedTwice) {
  const auto body = [](const Expr& a) {
    const Expr p = matmul(a, a);
    return std::tuple(p + p.permute({1, 0}), sum(p), p.slice(0, 0, 3), relu(p).reshape({-1}));
  };
  EXPECT_EQ(contractions(programs_for(body, {array({32, 32})})), 1);
}

TEST(Epilogue, AGatedMlpIsItsThreeMatmuls) {
  const auto body = [](const Expr& x, const Expr& gate, const Expr& up, const Expr& down) {
    return x + linear(silu(linear(x, gate)) * linear(x, up), down);
  };
  const auto programs =
      programs_for(body, {array({50, 32}), array({96, 32}), array({96, 32}), array({32, 96})});
  ASSERT_EQ(programs.size(), 3);
  EXPECT_EQ(matmul_of(programs[2]).left.dtype, DType::bfloat16);
}

TEST(Epilogue, AChainOfResidualsReadsOnlyItsLastLink) {
  const auto body = [](Expr x, const Expr& w) {
    for (int layer = 0; layer < 6; ++layer) x = x + linear(rms_norm(x), w);
    return x;
  };
  const auto programs = programs_for(body, {array({50, 32}), array({32, 32})});
  EXPECT_EQ(programs.size(), 12);
  for (const Program& program : programs) EXPECT_LE(program.inputs.size(), 2);
}

TEST(Epilogue, AttentionReadsAndWritesViews) {
  const auto body = [](const Expr& x, const Expr& qkv, const Expr& out) {
    const Expr all = heads(linear(x, qkv), 16);
    const Expr y = attention(all.slice(1, 0, 4), all.slice(1, 4, 6), all.slice(1, 6, 8));
    return linear(y.permute({0, 2, 1, 3}).reshape(x.shape()), out);
  };
  const auto programs = programs_for(body, {array({2, 50, 64}), array({128, 64}), array({64, 64})});
  ASSERT_EQ(programs.size(), 3);
  const auto& middle = detail::Attention(programs[1]);
  EXPECT_EQ(middle.values->strides, (Dims{50 * 128, 16, 128, 1}));
  EXPECT_EQ(middle.values->offset, 96);
  EXPECT_EQ(programs[1].outputs[0].array.dtype, DType::bfloat16);
}

TEST(Epilogue, AttentionHasNone) {
  const auto body = [](const Expr& q) {
    const Expr y = attention(q, q, q);
    return std::tuple(y, y + q, y);
  };
  const auto programs = programs_for(body, {array({2, 3, 50, 16})});
  EXPECT_EQ(contractions(programs), 1);
  EXPECT_EQ(programs[0].steps.size(), 1);
  ASSERT_EQ(programs[0].outputs.size(), 1);
  EXPECT_EQ(programs[0].outputs[0].array.dtype, DType::bfloat16);
}

TEST(Epilogue, AConvolutionKeepsItsFourAxes) {
  const auto body = [](const Expr& x, const Expr& w, const Expr& bias) {
    return relu(conv2d(x, w, bias, {.stride = {2, 1}, .padding = 1}));
  };
  const Tensor image = array({1, 10, 12, 8}).permute({0, 3, 1, 2});
  const auto programs = programs_for(body, {image, array({6, 8, 3, 3}), array({6})});
  ASSERT_EQ(programs.size(), 1);
  EXPECT_EQ(programs[0].shape, (Dims{1, 5, 12, 6}));
  EXPECT_EQ(programs[0].outputs[0].array.strides, (Dims{0, 72, 6, 1}));
}

}  // namespace
}  // namespace tilery::test
