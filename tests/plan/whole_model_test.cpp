// What the planner must do for large graphs: choose layouts, store what is cheaper stored, reuse
// memory, and stay linear.

#include <gtest/gtest.h>

#include <tilery/operators.hpp>
#include <tilery/plan.hpp>

#include "guarantees.hpp"
#include "support/errors.hpp"

namespace tilery::test {
namespace {

using detail::Program;

TEST(Layouts, AnImagesOrderDoesNotOutliveItsConvolution) {
  const auto programs = programs_for(
      [](Expr image, Expr filters, Expr weight) {
        const Expr patches =
            conv2d(image, filters, {}, {.stride = 4}).reshape({8, 64, 49}).permute({0, 2, 1});
        Expr x = pad(patches, {0, 0, 1, 0});
        for (int layer = 0; layer < 3; ++layer) x = x + linear(layer_norm(x), weight);
        return sum(x, {.axis = 1});
      },
      {array({8, 3, 28, 28}), array({64, 3, 4, 4}), array({64, 64})});
  int products = 0;
  for (const Program& program : programs) {
    // The first product is the convolution.
    if (!program.call || products++ == 0) continue;
    EXPECT_EQ(program.call->operands[0].shape, (Dims{8 * 50, 64}));
    for (const detail::StridedArray* x : arrays_of(program)) EXPECT_EQ(x->strides, (Dims{64, 1}));
  }
  EXPECT_EQ(products, 4);
}

TEST(Layouts, ImagesBetweenConvolutionsAreChannelsLast) {
  const auto programs = programs_for([](Expr x, Expr w) { return conv2d(relu(conv2d(x, w)), w); },
                                     {array({2, 16, 9, 9}), array({16, 16, 3, 3})});
  ASSERT_EQ(programs.size(), 2U);
  EXPECT_EQ(programs[1].call->operands[0].strides[1], 1);
  EXPECT_EQ(programs[1].outputs[0].array.strides, (Dims{400, 5, 1, 25}));
}

Tensor on_gpu(const Dims& shape) {
  return detail::placeholder({DType::bfloat16, shape, row_major_strides(shape)}, Device::cuda(0));
}

TEST(Layouts, LongRowsThatAProductReadsAreAligned) {
  const auto programs = programs_for([](Expr x, Expr w) { return matmul(exp(x), w); },
                                     {on_gpu({64, 2001}), on_gpu({2001, 64})});
  ASSERT_EQ(programs.size(), 2U);
  EXPECT_EQ(programs[1].call->operands[0].strides, (Dims{2048, 1}));
}

TEST(Layouts, ATableLiesAsItsReaderDoes) {
  const auto programs =
      programs_for([](Expr x, Expr angles) { return x * cos(angles); },
                   {on_gpu({64, 2048, 128}), on_gpu({128, 2048}).permute({1, 0})});
  ASSERT_EQ(programs.size(), 2U);
  for (const auto& input : programs[1].inputs) EXPECT_EQ(input.strides.back(), 1);
}

TEST(Epilogues, OneOfManyBytesIsLeftOutOfALargeProduct) {
  const auto count_for = [](std::int64_t rows) {
    const auto mixed = [](Expr x, Expr w, Expr all) {
      Expr y = matmul(x, w);
      for (int i = 0; i < 5; ++i) y = y * all.slice(0, i, i + 1).reshape(y.shape());
      return y;
    };
    const Tensor all = on_gpu({5, rows, 2048});
    return programs_for(mixed, {on_gpu({rows, 256}), on_gpu({256, 2048}), all}).size();
  };
  EXPECT_EQ(count_for(64), 1U);
  EXPECT_EQ(count_for(2048), 2U);
}

TEST(Epilogues, DropoutAfterAProductGoesWithTheNorm) {
  const auto layers = [](Expr x, Expr w) {
    for (int layer = 0; layer < 2; ++layer) x = layer_norm(x + dropout(matmul(x, w), 0.1, 7));
    return x;
  };
  const auto programs = programs_for(layers, {on_gpu({4096, 256}), on_gpu({256, 256})});
  ASSERT_EQ(programs.size(), 4U);
  for (const int product : {0, 2}) EXPECT_TRUE(programs[product].inputs.empty());
}

TEST(Order, AResultIsMadeAsSoonAsItsOperandsAre) {
  const auto programs = programs_for(
      [](Expr x, Expr w, Expr wide) {
        const Expr first = matmul(x, w);
        return std::pair(matmul(first, wide), matmul(matmul(first, w), w));
      },
      {array({32, 64}), array({64, 64}), array({64, 512})});
  ASSERT_EQ(programs.size(), 4U);
  EXPECT_EQ(programs[1].shape, (Dims{32, 512}));
}

TEST(SumsOfRows, OneOfANormsResultsJoinsTheNorm) {
  const auto programs = programs_for(
      [](Expr x, Expr w) {
        const Expr y = layer_norm(x);
        return std::pair(astype(sum(y, {.axis = 0}), DType::float32), matmul(y, w));
      },
      {on_gpu({4096, 256}), on_gpu({256, 64})});
  EXPECT_TRUE(std::ranges::any_of(programs.front().outputs, &detail::Output::summed));
  EXPECT_EQ(programs.front().outputs.size(), 2U);
}

TEST(SumsOfRows, OneThatIsReshapedBeforeItIsRoundedJoinsTheNorm) {
  const auto programs = programs_for(
      [](Expr x, Expr w) {
        const Expr y = layer_norm(x);
        const Expr total = sum(astype(y, DType::float32), {.axis = 0, .keepdims = true});
        return std::pair(astype(total.reshape({256}), DType::bfloat16), matmul(y, w));
      },
      {on_gpu({4096, 256}), on_gpu({256, 64})});
  EXPECT_TRUE(std::ranges::any_of(programs.front().outputs, &detail::Output::summed));
}

TEST(SumsOfRows, OneWhoseRowsAreReducedElsewhereStaysASumOfColumns) {
  const auto programs = programs_for(
      [](Expr x) { return sum(x * max(x, {.axis = 1}).reshape({1, 256}), {.axis = 0}); },
      {on_gpu({256, 256})});
  for (const Program& program : programs) {
    EXPECT_FALSE(std::ranges::any_of(program.outputs, &detail::Output::summed));
  }
}

TEST(Recomputing, AValueIsStoredOnlyIfThatMovesFewerBytes) {
  const auto bytes_for = [](int terms) {
    const auto both_ways = [terms](Expr all) {
      Expr y = all.slice(0, 0, 1);
      for (int i = 1; i < terms; ++i) y = y + all.slice(0, i, i + 1);
      return std::pair(max(y, {.axis = 1}), max(y, {.axis = 2}));
    };
    std::int64_t bytes = 0;
    for (const Program& program :
         programs_for(both_ways, {array({8, 2048, 2048}, DType::float32)})) {
      bytes += footprint_of(program).bytes;
    }
    return bytes / (2048 * 2048 * 4);
  };
  EXPECT_EQ(bytes_for(2), 2 + 2);
  EXPECT_EQ(bytes_for(8), 8 + 1 + 1);
}

TEST(Recomputing, ACostlyTableIsNotComputedForEveryHead) {
  const auto rotate = [](Expr x, Expr angles) { return x * cos(angles); };
  const Tensor angles = array({2048, 128}, DType::float32);
  EXPECT_EQ(programs_for(rotate, {array({64, 2048, 128}), angles}).size(), 2U);
  EXPECT_EQ(programs_for(rotate, {array({2, 2048, 128}), angles}).size(), 1U);
}

struct Size {
  double steps = 0;
  double workspace = 0;
};

Size size_of_plan(const auto& body, const Tensor& x) {
  Size size{0, static_cast<double>(plan(fuse(body), {x}).workspace_bytes)};
  for (const Program& program : programs_for(body, {x})) {
    size.steps += static_cast<double>(program.steps.size());
    EXPECT_LE(std::ranges::count(program.steps, detail::Step::Kind::reduce, &detail::Step::kind),
              8);
  }
  return size;
}

TEST(Scaling, AChainOfReductionsIsLinear) {
  const auto chain = [](int count) {
    return size_of_plan(
        [count](Expr x) {
          for (int i = 0; i < count; ++i) x = x / sum(x, {.axis = 0}) + 0.1;
          return x;
        },
        array({20000, 64}, DType::float32));
  };
  const Size shorter = chain(100);
  const Size longer = chain(400);
  EXPECT_LT(longer.steps, 4.4 * shorter.steps);
  EXPECT_LT(longer.workspace, 4 * 20000 * 64 * 4);
}

TEST(Scaling, NestedConcatenationsShareOneArray) {
  for (const bool read : {false, true}) {
    const auto nest = [read](int count) {
      return size_of_plan(
          [=](Expr x) {
            Expr all = x;
            for (int i = 0; i < count; ++i)
              all = concat({all, read ? x + all.slice(0, -8, all.shape(0)) : x * i}, 0);
            return sum(all, {.axis = 0});
          },
          array({8, 64}, DType::float32));
    };
    const Size shorter = nest(200);
    const Size longer = nest(800);
    EXPECT_LT(longer.steps, 4.4 * shorter.steps);
    EXPECT_LT(longer.workspace, 1.1 * 801 * 8 * 64 * 4);
  }
}

/// The most arrays that any one kernel reads or writes.
std::size_t most_arrays(const auto& body, const std::vector<Tensor>& inputs) {
  std::size_t most = 0;
  for (const Program& program : programs_for(body, inputs))
    most = std::max(most, arrays_of(program).size());
  return most;
}

TEST(Scaling, NoKernelHasVeryManyArrays) {
  const Tensor x = array({600, 4}, DType::float32);
  const auto repeated = [](Expr y) { return concat(std::vector<Expr>(600, y + 1), 0); };
  EXPECT_LT(most_arrays(repeated, {x}), 140U);

  const auto every_step = [](Expr y) {
    std::vector<Expr> steps;
    for (int i = 0; i < 600; ++i) steps.push_back(y = y * y);
    return concat(steps, 0);
  };
  EXPECT_LT(most_arrays(every_step, {x}), 140U);

  const auto many_tables = [](Expr tables, Expr indices) {
    Expr total = take(tables, indices);
    for (int i = 1; i < 600; ++i) total = total + take(tables.slice(0, i, 600), indices);
    return total;
  };
  EXPECT_LT(most_arrays(many_tables, {x, array({3}, DType::int64)}), 140U);
}

TEST(Scaling, RepeatedDoublingIsLinear) {
  const auto doubled = [](Expr x) {
    for (int i = 0; i < 16; ++i) x = concat({x, x}, 0);
    return x;
  };
  std::size_t stores = 0;
  for (const Program& program : programs_for(doubled, {array({2, 4})}))
    stores += program.outputs.size();
  EXPECT_LT(stores, 16U * 8);
}

TEST(Memory, ADonatedArgumentServesAsWorkspace) {
  const auto fourth = fuse([](Expr x, Expr w) { return matmul(matmul(matmul(x, w), w), w); });
  std::vector<float> ones(64 * 64, 1);
  const Tensor w = Tensor::from_pointer(ones.data(), {64, 64});
  const Tensor x = mul(w, 1);
  EXPECT_EQ(plan(fourth, {x, w}).workspace_bytes, 2 * x.bytes());
  const auto frugal = plan(fourth, {x, w}, {.donated = {0}});
  EXPECT_EQ(frugal.workspace_bytes, x.bytes());
  EXPECT_TRUE(throws([&] { frugal(x, x); }, "argument 0 is donated"));
  EXPECT_EQ(frugal(x, w).data<float>()[77], 64 * 64 * 64);
  EXPECT_TRUE(
      throws([&] { plan(fourth, {x, w}, {.donated = {2}}); }, "positions of array arguments"));
}

}  // namespace
}  // namespace tilery::test
