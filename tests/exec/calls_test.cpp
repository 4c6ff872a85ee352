// Operators, fused functions and plans, as C++ calls them.
#include <cmath>
#include <sstream>

#include "on_each_device.hpp"
#include "support/errors.hpp"

namespace tilery::test {
namespace {

using Calls = OnEachDevice;
INSTANTIATE_TEST_SUITE_P(, Calls, testing::Values("cpu", "cuda"));

TEST_P(Calls, EachShapeOfSignature) {
  const Tensor x = tensor({1, -2, 3, -4, 5, 6}).reshape({2, 3});
  EXPECT_EQ(values(sub(1, relu(x))), (Values{0, 1, -2, 1, -4, -5}));
  EXPECT_EQ(values(where(gt(x, 0), x, 0.5)), (Values{1, 0.5, 3, 0.5, 5, 6}));
  EXPECT_EQ(values(clamp(x, {.min = 0, .max = tensor({9, 4, 2})})), (Values{1, 0, 2, 0, 4, 2}));
  EXPECT_EQ(values(leaky_relu(x, {.negative_slope = 0.5})), (Values{1, -1, 3, -2, 5, 6}));
  EXPECT_EQ(values(hardtanh(x)), (Values{1, -1, 1, -1, 1, 1}));
  EXPECT_EQ(values(sum(x, {.axis = 0})), (Values{-3, 3, 9}));
  EXPECT_EQ(max(x, {.axis = {0, 1}, .keepdims = true}).shape(), (Dims{1, 1}));
  EXPECT_EQ(values(tilery::std(x, {.axis = 0})), (Values{2.5, 3.5, 1.5}));
  EXPECT_EQ(values(vector_norm(x, {.ord = 1})), Values{21});
  EXPECT_EQ(values(cumsum(x, -1)), (Values{1, -1, 2, -4, 1, 7}));
  EXPECT_EQ(values(take(x, tensor({2}, DType::int32), {.axis = 1})), (Values{3, 6}));
  EXPECT_EQ(concat({x, x}, 1).shape(), (Dims{2, 6}));
  EXPECT_NEAR(values(layer_norm(tensor({1, 3}), {}, tensor({5, 5}), {.eps = 3}))[1], 5.5, 1e-6);
  EXPECT_NEAR(values(cross_entropy(mul(x, 0), tensor({2, -100}, DType::int64)))[0], std::log(3),
              1e-6);
}

TEST_P(Calls, CopyWritesIntoAView) {
  const Tensor target = tensor({0, 0, 0, 0, 0, 0}, DType::int8).reshape({2, 3});
  copy(tensor({7.9, 300}), target.slice(1, 0, 3, 2));
  EXPECT_EQ(values(target), (Values{7, 0, 127, 7, 0, 127}));
}

TEST_P(Calls, FusedFunctionsTakeNumbersAndOut) {
  const auto scaled =
      fuse([](const Expr& x, const Expr& k) { return std::pair(x * (k + 1), sum(x)); });
  const Tensor x = tensor({1, 2, 3}, DType::float16);
  const auto [product, total] = scaled(x, 1.0);
  EXPECT_EQ(product.dtype(), DType::float16);
  EXPECT_EQ(values(product), (Values{2, 4, 6}));
  scaled(x, 2.0, {.out = {x, total}});
  EXPECT_EQ(values(x), (Values{3, 6, 9}));
  EXPECT_EQ(values(total), Values{6});
  const Tensor first = product.slice(0, 0, 1).reshape({});
  const CallOptions<std::array<Tensor, 2>> overlapping = {.out = {product, first}};
  EXPECT_TRUE(throws([&] { scaled(x, 2.0, overlapping); }, "fused: the arrays in out must not"));
}

TEST_P(Calls, NarrowFloatsRoundAfterEachOperator) {
  const auto overflows = fuse([](const Expr& g) { return any(isinf(g * 1024)); });
  EXPECT_EQ(values(overflows(tensor({300}, DType::float16))), Values{1});
  const auto tenth = fuse([](const Expr& x) { return x / 10 == 0.1; });
  EXPECT_EQ(values(tenth(tensor({1}, DType::bfloat16))), Values{1});
  const auto there_and_back =
      fuse([](const Expr& x) { return astype(astype(x, DType::bfloat16), DType::float32); });
  EXPECT_EQ(values(there_and_back(tensor({1.001}))), Values{1});
  const auto absorbs = fuse([](const Expr& x) { return x + 1024 - 1024; });
  EXPECT_EQ(values(absorbs(tensor({1, 7}, DType::bfloat16))), (Values{0, 8}));
}

TEST_P(Calls, ACompensatedSumKeepsWhatRoundingLost) {
  const auto kahan = fuse([](const Expr& total, const Expr& term, const Expr& lost) {
    const Expr corrected = term - lost;
    const Expr next = total + corrected;
    return std::pair(next, (next - total) - corrected);
  });
  const Tensor total = tensor({1}, DType::bfloat16);
  const Tensor term = tensor({0.001}, DType::bfloat16);
  const Tensor lost = tensor({0}, DType::bfloat16);
  for (int step = 0; step < 1000; ++step) kahan(total, term, lost, {.out = {total, lost}});
  EXPECT_EQ(values(total), Values{2});
}

TEST_P(Calls, NarrowIntegersWrapAtEachStep) {
  const auto halved = fuse([](const Expr& x) { return floor_divide(x + x, 2); });
  EXPECT_EQ(values(halved(tensor({100, 3}, DType::int8))), (Values{-28, 3}));
}

TEST_P(Calls, AThousandOperatorsAndAHundredInputs) {
  const auto function = detail::make_function("long", 100, [](std::span<const Expr> inputs) {
    Expr total = inputs[0];
    for (int i = 1; i < 1000; ++i) total = total + inputs[i % 100];
    return std::vector{total};
  });
  const Tensor x = tensor({1, 2});
  Tensor total;
  detail::invoke(*function, std::vector<detail::Argument>(100, &x), {&total, 1}, nullptr);
  EXPECT_EQ(values(total), (Values{1000, 2000}));
}

TEST_P(Calls, APlanKeepsItsOptions) {
  const auto total = plan("sum", {Spec{{2, 2}, DType::float32, device()}, 1});
  EXPECT_EQ(total.outputs, (std::vector{Spec{{2}, DType::float32, device()}}));
  const Tensor x = tensor({1, 2, 3, 4}).reshape({2, 2});
  const Tensor out = tensor({0, 0});
  total(x, {.out = out});
  EXPECT_EQ(values(out), (Values{3, 7}));
  EXPECT_EQ(values(total(x.permute({1, 0}), 1)), (Values{4, 6}));
  EXPECT_TRUE(throws([&] { total(x, 0); }, "sum: axis was planned as (1,), got (0,)"));
  EXPECT_TRUE(throws([&] { total(out); }, "sum: x was planned as float32 (2, 2)"));
  std::ostringstream text;
  text << total;
  EXPECT_NE(text.str().find(total.kernels.at(0).source()), std::string::npos);
}

TEST_P(Calls, AReplacementTakesAnOperatorsPlace) {
  const auto body =
      fuse([](const Expr& x, const Expr& top) { return -clamp(x + 1, {.max = top}); });
  const Replacement multiply = [](std::span<const Value> given, Stream stream) {
    ASSERT_EQ(given.size(), 3);
    mul(*given[0].tensor(), *given[1].number(), {*given[2].tensor(), stream});
  };
  const Tensor x = tensor({1, 2}, DType::bfloat16);
  const auto replaced = plan(body, {x, 0.0}, {.kernels = {{"clamp", multiply}}});
  EXPECT_EQ(replaced.kernels.size(), 3);
  EXPECT_EQ(values(replaced(x, 10.0)), (Values{-20, -30}));
  EXPECT_TRUE(throws([&] { plan(body, {x, 0.0}, {.kernels = {{"relu", multiply}}}); },
                     R"(kernels must name one of "add", "clamp", "neg", got "relu")"));
}

TEST_P(Calls, AUsersKernelAsAReplacement) {
  const Kernel twice(R"(struct Twice {
    TILERY_KERNEL void operator()(auto block, auto x, auto y) const {
      block.store(y, block.load(x, ty::shape<32>, block.id(0)) * 2.0F, block.id(0));
    }
  };)",
                     "Twice");
  const Tensor x = tensor({-1, 2});
  const auto replaced =
      plan("relu", {x}, {.kernels = {{"relu", replacement(twice, {.grid = {1}})}}});
  EXPECT_EQ(values(replaced(x)), (Values{-2, 4}));
}

TEST(Refusals, OfWhatDoesNotBelongInACall) {
  constexpr Error::Kind type = Error::Kind::type;
  const Tensor x = Tensor::empty({2});
  EXPECT_TRUE(throws([&] { relu(Tensor()); }, "relu: x must be given", type));
  EXPECT_TRUE(throws([&] { fuse([&](const Expr& y) { return add(x, y); })(x); },
                     "add: x is a Tensor among Exprs", type));
  EXPECT_TRUE(throws([&] { fuse([&](const Expr& y) { return relu(y, {x}); })(x); },
                     "relu: out belongs to the call"));
  EXPECT_TRUE(throws([&] { clamp(x, {.max = SIZE_MAX}); }, "must fit in int64, but got 184467"));
  std::optional<Expr> kept;
  const auto leaky = fuse([&](const Expr& y) { return *(kept = kept.value_or(y)) + y; });
  leaky(x.slice(0, 0, 0));
  EXPECT_TRUE(throws([&] { leaky(x.slice(0, 0, 1)); }, "valid only in the call that made it"));
  EXPECT_TRUE(throws([&] { plan("rleu", {x}); }, "there is no operator \"rleu\""));
  EXPECT_TRUE(throws([&] { plan("softmax", {x, "last"}); }, "axis is of the wrong kind", type));
  EXPECT_TRUE(throws([&] { plan("sum", {x, 0.5}); }, "must be an integer, got 0.5", type));
  EXPECT_TRUE(throws([&] { plan("softmax", {x, -0.5}); }, "must be an integer, got -0.5", type));
  relu(x, {x});
  EXPECT_THROW(relu(Tensor::from_pointer(x.data<float>(), {2}, Device::cuda(-1)), {x}), Error);
  const Spec elsewhere = {{2}, DType::float32, Device::cuda(1)};
  EXPECT_TRUE(throws([&] { plan("add", {x, elsewhere}); }, "x on cpu and y on cuda:1"));
}

}  // namespace
}  // namespace tilery::test
