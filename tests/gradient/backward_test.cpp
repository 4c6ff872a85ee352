// The kernels of the usual backward passes, as they are planned for a GPU. Their values are checked
// from Python, against PyTorch.
#include <gtest/gtest.h>

#include <tilery/fuse.hpp>
#include <tilery/operators.hpp>

#include "cuda/samples.hpp"
#include "gradient/derivative.hpp"
#include "graph/expr.hpp"
#include "graph/terms.hpp"
#include "plan/guarantees.hpp"
#include "support/gpu.hpp"

namespace tilery::test {
namespace {

using detail::Program;

constexpr std::int64_t rows = 16384;
constexpr std::int64_t cols = 4096;

Tensor array(const Dims& shape, DType dtype = DType::bfloat16) {
  return detail::placeholder({dtype, shape, row_major_strides(shape)}, Device::cuda(0));
}

/// With respect to every bfloat16 input.
std::vector<Program> backward_of(const auto& body, std::vector<Tensor> values) {
  std::vector<Expr> leaves;
  std::vector<int> wanted;
  for (const Tensor& x : values) {
    const int slot = static_cast<int>(leaves.size());
    leaves.push_back(
        detail::ExprParts::make(detail::graph::input(0, slot, x.shape(), x.dtype()), x.dtype()));
    if (x.dtype() == DType::bfloat16) wanted.push_back(slot);
  }
  std::vector<detail::Argument> arguments;
  for (const Expr& leaf : leaves) arguments.emplace_back(&leaf);
  const auto derivative = differentiate(fuse(body).traced_(), arguments, wanted, false);
  for (const Expr& y : derivative.forward->trace(arguments)) {
    values.push_back(array(y.shape(), y.dtype()));
  }
  std::vector<Tensor> given;
  for (const int position : derivative.reads) given.push_back(values[position]);
  for (std::size_t i = 0; i < derivative.varies.size(); ++i) {
    given.push_back(values[leaves.size() + i]);
  }
  return programs_of(*derivative.backward, given);
}

/// One kernel, that moves `arrays` full arrays and under 1% more, and spills no register.
void expect_one_pass(const std::vector<Program>& programs, int arrays, const char* schedule,
                     std::int64_t elements = rows * cols) {
  ASSERT_EQ(programs.size(), 1);
  const auto floor = static_cast<double>(2 * arrays * elements);
  EXPECT_NEAR(static_cast<double>(footprint_of(programs[0]).bytes), floor, floor / 100);
  const detail::Candidate best = list_candidates(programs[0], hopper).front();
  EXPECT_EQ(best.schedule, schedule) << best.configuration;
  TILERY_NEEDS_NVRTC();
  const detail::Cubin cubin =
      detail::compile_cubin(best.launches().front().code->listing(), "sm_90a");
  EXPECT_EQ(cubin.spilled_bytes, 0) << listing_of(best);
}

TEST(Backward, NormsSumTheirWeightGradientsInTheSameKernel) {
  const Tensor x = array({8, rows / 8, cols});
  const Tensor w = array({cols});
  const auto layer = [](const Expr& a, const Expr& b, const Expr& c) {
    return layer_norm(a, b, c);
  };
  expect_one_pass(backward_of(layer, {x, w, w}), 3, "rows held and summed");
  const auto rms = [](const Expr& a, const Expr& b) { return rms_norm(a, b); };
  expect_one_pass(backward_of(rms, {x, w}), 3, "rows held and summed");
}

TEST(Backward, SoftmaxHasOneReduction) {
  const auto programs =
      backward_of([](const Expr& x) { return softmax(x); }, {array({rows, cols})});
  expect_one_pass(programs, 3, "rows held");
  EXPECT_EQ(std::ranges::count(programs[0].steps, detail::Step::Kind::reduce, &detail::Step::kind),
            1);
}

TEST(Backward, TheHalvesOfAGateAreWrittenTogether) {
  const auto body = [](const Expr& x) {
    return silu(x.slice(1, 0, cols)) * x.slice(1, cols, 2 * cols);
  };
  expect_one_pass(backward_of(body, {array({rows, 2 * cols})}), 5, "pointwise");
}

TEST(Backward, CrossEntropyStreamsTheLogits) {
  const auto body = [](const Expr& x, const Expr& target) { return cross_entropy(x, target); };
  const auto programs = backward_of(body, {array({8192, 50257}), array({8192}, DType::int64)});
  expect_one_pass(programs, 2, "rows split", std::int64_t{8192} * 50257);
}

}  // namespace
}  // namespace tilery::test
