// Every CPU candidate for matmul, convolution and attention against the oracle.

#include <gtest/gtest.h>

#include <cmath>
#include <random>
#include <string>

#include "cpu/dot_units.hpp"
#include "cpu/every_set.hpp"
#include "support/contraction_examples.hpp"
#include "support/sampling.hpp"

namespace tilery::test {
namespace {

using namespace examples;

/// A processor with dot product instructions has one schedule more, for bfloat16.
Names with_words(Names names, const std::string& family = "matmul") {
  const auto& best = detail::evaluator::instruction_sets().front();
  if (detail::evaluator::dot_unit_for(best, DType::bfloat16) != nullptr)
    names.insert(family + " words");
  return names;
}

const Names every_method = with_words({"matmul packed", "matmul dots", "matmul streamed"});
const Names every_tiling{"attention tiled", "attention decoding"};

TEST(CpuContractions, Matmuls) { EXPECT_EQ(check_family(matmuls), with_words({"matmul packed"})); }
TEST(CpuContractions, ThinMatmuls) { EXPECT_EQ(check_family(thin_matmuls), every_method); }
TEST(CpuContractions, Epilogues) { EXPECT_TRUE(check_family(epilogues).contains("matmul dots")); }
TEST(CpuContractions, Attention) { EXPECT_EQ(check_family(attentions), every_tiling); }
TEST(CpuContractions, Decoding) { EXPECT_EQ(check_family(decodings), every_tiling); }

TEST(CpuContractions, Convolutions) {
  EXPECT_EQ(check_family(convolutions), with_words({"convolution packed"}, "convolution"));
}

TEST(CpuContractions, ProductsOfSeveralBlocks) {
  check(every_set, matmul({2100, 20, 30}));
  check(every_set, matmul({20, 600, 150, DType::float64, true}));
  check(every_set, fused_linear({200, 260, 260, DType::float64}));
  check(every_set, fused_linear({.m = 50, .n = 30, .k = 1600, .batch = {2}}));
  check(every_set, matmul({2, 4200, 40}));
  check(every_set, matmul({16, 70, 1100, DType::float32, true, true}));
  check(every_set, convolution({.image = {2, 132, 7, 7}, .filters = 20, .channels_last = false}));
  check(every_set, attention({1, 1, 1, 70, 1100, 16, DType::float32, true}));
}

class Dice {
 public:
  int64 upto(int64 most) { return std::uniform_int_distribution<int64>(1, most)(random_); }
  bool flip() { return upto(2) == 1; }
  int64 extent() { return upto(flip() ? 5 : 70); }
  DType dtype() { return wide_floats[upto(4) - 1]; }

  std::vector<int> order(std::size_t rank) {
    std::vector<int> axes(rank);
    std::iota(axes.begin(), axes.end(), 0);
    std::shuffle(axes.begin(), axes.end(), random_);
    return axes;
  }

  /// Any order of axes, some reversed or with gaps, and if it `repeats` some broadcast.
  Placement placement(const Extents& shape, DType dtype, bool repeats) {
    Extents strides = laid_out(shape, order(shape.size()), upto(3) - 1);
    const int64 spacing = upto(6) == 1 ? 2 : 1;
    for (int64& stride : strides) {
      const int64 roll = upto(10);
      stride *= roll == 1 ? -spacing : roll == 2 && repeats ? 0 : spacing;
    }
    return {dtype, strides, upto(4) - 1};
  }

  void restride(Example& e, detail::StridedArray& factor) {
    const Extents shape(factor.shape.begin(), factor.shape.end());
    factor = e.factor(shape, placement(shape, factor.dtype, true));
  }

 private:
  std::mt19937 random_{7};
};

TEST(CpuContractions, RandomMatmuls) {
  Dice dice;
  Names schedules;
  for (int i = 0; i < sampled(300); ++i) {
    const DType dtype = dice.dtype();
    Example e = matmul_product({.m = dice.extent(),
                                .n = dice.extent(),
                                .k = dice.extent(),
                                .dtype = dtype,
                                .batch = Extents(dice.upto(3) - 1, dice.upto(2))});
    for (detail::StridedArray& operand : e.program.call->operands) dice.restride(e, operand);
    const Extents box = listed(e.program.shape);
    const int value =
        dice.flip() ? 0 : e.apply(P::add, 0, e.input(dice.placement(box, dtype, true)));
    e.output(value, dice.placement(box, dtype, false));
    schedules.merge(check(every_set, e));
  }
  EXPECT_EQ(schedules, every_method);
}

TEST(CpuContractions, RandomConvolutions) {
  Dice dice;
  for (int i = 0; i < sampled(80); ++i) {
    const auto pair = [&](int64 most, int64 less = 0) {
      return ConvolutionShape::Pair{dice.upto(most) - less, dice.upto(most) - less};
    };
    Example e = convolution({{dice.upto(3), dice.upto(20), 4 + dice.upto(6), 4 + dice.upto(12)},
                             dice.upto(20),
                             pair(3),
                             pair(3),
                             pair(5, 1),
                             pair(2),
                             dice.dtype(),
                             dice.flip(),
                             dice.flip(),
                             dice.flip()});
    for (detail::StridedArray& operand : e.program.call->operands) {
      if (dice.flip()) dice.restride(e, operand);
    }
    check(every_set, e);
  }
}

TEST(CpuContractions, RandomAttention) {
  Dice dice;
  for (int i = 0; i < sampled(100); ++i) {
    const int64 key_heads = dice.upto(2);
    AttentionShape shape{2,
                         key_heads * dice.upto(5),
                         key_heads,
                         dice.extent(),
                         3 * dice.extent(),
                         dice.upto(20),
                         dice.dtype(),
                         dice.flip()};
    if (dice.flip()) shape.key_lengths = {dice.upto(shape.keys), dice.upto(shape.keys) - 1};
    if (dice.flip()) shape.order = dice.order(4);
    shape.value_size = dice.upto(20);
    check(every_set, attention(shape));
  }
}

TEST(CpuContractions, BitsDoNotDependOnTheThreadCount) {
  expect_same_bits_on_any_threads(fused_linear({100, 150, 300}));
  expect_same_bits_on_any_threads(matmul({3, 150, 3000}));
  expect_same_bits_on_any_threads(matmul({3, 150, 3000, DType::float32, false, true}));
  expect_same_bits_on_any_threads(attention({1, 4, 2, 1, 2000, 32}));
  expect_same_bits_on_any_threads(attention({1, 2, 2, 150, 150, 32, DType::float32, true}));
}

TEST(CpuContractions, NanAndInfinityReachOnlyTheirOwnResults) {
  const auto spoil = [](Example e, const detail::StridedArray& factor, int64 offset, float value) {
    std::memcpy(&e.memory[factor.buffer][offset * sizeof value], &value, sizeof value);
    check(every_set, e);
  };
  for (const float value : {NAN, INFINITY}) {
    for (const bool turned : {false, true}) {
      const Example e = matmul({3, 21, 19, DType::float32, false, turned});
      spoil(e, detail::Matmul(e.program).left, 19, value);
      spoil(e, detail::Matmul(e.program).right, 21 * 19 - 1, value);
    }
  }
  const Example e = attention({1, 1, 1, 9, 600, 8, DType::float32, true});
  const auto& work = detail::Attention(e.program);
  spoil(e, *work.queries, 8, NAN);
  spoil(e, *work.keys, 596 * 8, NAN);
}

TEST(CpuContractions, FactorsMayBeMisaligned) {
  for (Example e :
       {matmul({3, 40, 50}), convolution({{1, 8, 5, 5}, 9}), attention({1, 1, 1, 2, 30, 8})}) {
    const Checker checker(e);
    detail::Program program = e.program;
    program.outputs[0].array.alignment = 1;
    for (detail::StridedArray& operand : program.call->operands) operand.alignment = 1;
    for (const detail::Candidate& candidate : on_every_set(program)) {
      Memory memory = e.memory;
      run_misaligned(candidate.launches(), memory, e.scalars.data());
      EXPECT_TRUE(checker.matches(memory)) << candidate.schedule;
    }
  }
}

TEST(CpuContractions, TheFirstCandidateSuitsTheShape) {
  const auto first = [](const Example& e) { return cpu_candidates(e.program).front().schedule; };
  EXPECT_EQ(first(matmul({100, 100, 100})), "matmul packed");
  EXPECT_EQ(first(matmul({1, 300, 300})), "matmul streamed");
  EXPECT_EQ(first(matmul({300, 1, 300})), "matmul dots");
  EXPECT_EQ(first(matmul({2, 300, 300, DType::bfloat16, false, true})), "matmul dots");
  EXPECT_EQ(first(attention({1, 4, 1, 1, 300, 8})), "attention decoding");
  EXPECT_EQ(first(attention({1, 1, 1, 40, 300, 8})), "attention tiled");
}

TEST(CpuContractions, TheCheckerNoticesOneMissingTerm) {
  const Example e = matmul({4, 4, 1000});
  detail::Program shorter = e.program;
  shorter.call->operands[0].shape[1] = shorter.call->operands[1].shape[0] = 999;
  Memory memory = e.memory;
  run(cpu_candidates(shorter).front().launches(), memory, nullptr);
  EXPECT_FALSE(Checker(e).matches(memory));
}

}  // namespace
}  // namespace tilery::test
