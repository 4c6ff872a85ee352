// How many kernels common functions take, and how their axes come out.
#include <gtest/gtest.h>

#include <tilery/fuse.hpp>
#include <tilery/operators.hpp>

#include "guarantees.hpp"

namespace tilery::test {
namespace {

const ReduceOptions rows = {.axis = -1, .keepdims = true};

TEST(Partition, MergesAxesAndFollowsMemory) {
  const auto body = [](const Expr& x) { return softmax(x, {.axis = 0}); };
  const auto programs = programs_for(body, {array({8, 16, 1024}).permute({2, 1, 0})});
  ASSERT_EQ(programs.size(), 1);
  EXPECT_EQ(programs[0].shape, (Dims{128, 1024}));
  EXPECT_EQ(programs[0].parallel_rank, 1);
  EXPECT_EQ(programs[0].outputs[0].array.strides, (Dims{1024, 1}));
}

TEST(Partition, OnlyAPositionKeepsReducedAxesInOrder) {
  const Tensor transposed = array({30, 50}).permute({1, 0});
  EXPECT_EQ(programs_for([](const Expr& x) { return sum(x); }, {transposed})[0].shape, Dims{1500});
  EXPECT_EQ(programs_for([](const Expr& x) { return argmax(x); }, {transposed})[0].shape,
            (Dims{50, 30}));
}

TEST(Partition, EmptyResultsRunNothing) {
  EXPECT_TRUE(programs_for([](const Expr& x) { return softmax(x); }, {array({3, 0})}).empty());
}

TEST(Partition, WorkThatSharesARowReadsEachInputOnce) {
  const auto body = [](const Expr& x, const Expr& residual, const Expr& weight) {
    const Expr h = x + residual;
    const Expr scale = rsqrt(mean(h * h, rows) + 1e-6);
    return std::tuple(scale, h * scale * weight, h, max(h, rows) * 2, sum(h, {.axis = 1}));
  };
  const auto programs = programs_for(body, {array({64, 512}), array({64, 512}), array({512})});
  ASSERT_EQ(programs.size(), 1);
  EXPECT_EQ(programs[0].inputs.size(), 3);
}

TEST(Partition, ViewsCostNoKernel) {
  const auto group_norm = [](const Expr& x, const Expr& weight) {
    return layer_norm(x.reshape({2, 4, -1})).reshape(x.shape()) * weight.reshape({-1, 1, 1});
  };
  const auto programs = programs_for(group_norm, {array({2, 32, 7, 7}), array({32})});
  ASSERT_EQ(programs.size(), 1);
  EXPECT_EQ(programs[0].inputs.size(), 2);

  const auto rotary = [](const Expr& x, const Expr& angle) {
    const Expr a = x.slice(-1, 0, 32);
    const Expr b = x.slice(-1, 32, 64);
    return concat({(a * cos(angle)) - (b * sin(angle)), (b * cos(angle)) + (a * sin(angle))}, -1);
  };
  EXPECT_EQ(programs_for(rotary, {array({4, 10, 64}), array({10, 32})}).size(), 1);
}

TEST(Partition, RowsAndColumnsPart) {
  const auto both = [](const Expr& x) {
    return std::pair(sum(x, {.axis = 0}), sum(x, {.axis = 1}));
  };
  EXPECT_EQ(programs_for(both, {array({256, 256})}).size(), 2);
}

TEST(Partition, ValuesCrossACutInTheirOwnDtype) {
  const auto programs =
      programs_for([](const Expr& x) { return max(mean(x, rows)); }, {array({64, 512})});
  ASSERT_EQ(programs.size(), 2);
  EXPECT_EQ(programs[0].outputs[0].array.dtype, DType::bfloat16);
}

TEST(Partition, CrossEntropyReadsItsLogitsOnce) {
  const auto loss = [](const Expr& logits, const Expr& target) {
    return cross_entropy(logits, target);
  };
  const auto programs = programs_for(loss, {array({64, 5000}), array({64}, DType::int64)});
  ASSERT_EQ(programs.size(), 2);
  EXPECT_EQ(programs[1].row_length(), 64);
}

TEST(Partition, ALongChainRepeatsLittleWork) {
  const auto steps_for = [](int length) {
    const auto chain = [length](Expr x) {
      for (int i = 0; i < length; ++i) x = tanh(x) - mean(x, {.axis = i % 2, .keepdims = true});
      return x;
    };
    std::size_t steps = 0;
    for (const auto& program : programs_for(chain, {array({20, 30})}))
      steps += program.steps.size();
    return steps;
  };
  EXPECT_LT(steps_for(1000), 12 * steps_for(100));
}

}  // namespace
}  // namespace tilery::test
