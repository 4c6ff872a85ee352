// A family that the library has never heard of, as docs/architecture.md tells how to write one. It
// has two results, no rule for its gradient, and a kernel for only some shapes.

#include <gtest/gtest.h>

#include <algorithm>

#include <tilery/operators.hpp>
#include <tilery/plan.hpp>

#include "cpu/candidates.hpp"
#include "gradient/backpropagate.hpp"
#include "graph/expr.hpp"
#include "graph/family.hpp"
#include "graph/terms.hpp"
#include "graph/views.hpp"

namespace tilery::detail {
namespace {

class Extremes final : public evaluator::CpuKernel {
 public:
  explicit Extremes(Program program) : program_(std::move(program)) {}

  void run(const Bindings& bindings) const override {
    const auto at = [&](const StridedArray& x, int64 row, int64 column) -> float& {
      return reinterpret_cast<float*>(
          bindings.address_of(x))[(row * x.strides[0]) + (column * x.strides[1])];
    };
    const StridedArray& x = program_.call->operands[0];
    for (int64 row = 0; row < x.shape[0]; ++row) {
      std::vector<float> values;
      for (int64 column = 0; column < x.shape[1]; ++column) values.push_back(at(x, row, column));
      at(program_.outputs[0].array, row, 0) = std::ranges::min(values);
      if (!program_.call->results.empty())
        at(*program_.call->results[0], row, 0) = std::ranges::max(values);
    }
  }

 private:
  Program program_;
};

/// The least and the greatest of each row.
class ExtremesFamily final : public Family {
 public:
  ExtremesFamily() : Family("extremes", {}) {}

  std::vector<Result> results(std::span<const Term> operands, const Attributes&) const override {
    return std::vector<Result>(2, {{operands[0]->shape[0], 1}, DType::float32});
  }
  bool has_kernel(std::span<const Term> operands, const Attributes&) const override {
    return operands[0]->shape[1] > 2;
  }
  std::vector<Term> decompose(std::span<const Term> operands, const Attributes&) const override {
    return {graph::reduce(Reduction::min, operands[0], {1}),
            graph::reduce(Reduction::max, operands[0], {1})};
  }
  std::vector<Candidate> cpu_candidates(const Program& program,
                                        const evaluator::InstructionSet&) const override {
    return {evaluator::make_candidate(
        program, name(), "by rows",
        [](const Program& own, std::string*) { return std::make_unique<Extremes>(own); })};
  }
  std::vector<Candidate> cuda_candidates(const Program&, const emitter::Machine&) const override {
    return {};
  }
};

const ExtremesFamily family;

Expr expr(const Term& term) { return ExprParts::make(term, DType::float32); }

std::pair<Expr, Expr> extremes(const Expr& x) {
  const std::vector<Term> both = graph::call(family, {ExprParts::term(x)});
  return {expr(both[0]), expr(both[1])};
}

std::vector<float> values(const Tensor& x) { return {x.data<float>(), x.data<float>() + x.size()}; }

constexpr std::array<float, 6> numbers = {3, 1, 2, 5, 9, 7};
const Tensor x = Tensor::from_pointer(numbers.data(), {2, 3});
using Values = std::vector<float>;

auto calls_in(const auto& fused, const Tensor& given) {
  return std::ranges::count(plan(fused, {given}).kernels, "extremes", &PlannedKernel::schedule);
}

TEST(NewFamily, OneCallGivesBothResultsToAnyReaders) {
  const auto spread = fuse([](Expr y) {
    const auto [least, greatest] = extremes(y * 2);
    return std::tuple(greatest - least, greatest, y - least);
  });
  const auto [range, greatest, raised] = spread(x);
  EXPECT_EQ(values(range), (Values{4, 8}));
  EXPECT_EQ(values(greatest), (Values{6, 18}));
  EXPECT_EQ(values(raised), (Values{1, -1, 0, -5, -1, -3}));
  EXPECT_EQ(calls_in(spread, x), 1);
}

TEST(NewFamily, EitherResultMayGoUnused) {
  EXPECT_EQ(values(fuse([](Expr y) { return extremes(y).first + 1; })(x)), (Values{2, 6}));
  EXPECT_EQ(values(fuse([](Expr y) { return extremes(y).second + 1; })(x)), (Values{4, 10}));
}

TEST(NewFamily, TheDecompositionServesOtherShapesAndTheGradient) {
  const auto greatest = fuse([](Expr y) { return extremes(y).second; });
  EXPECT_EQ(calls_in(greatest, x.reshape({3, 2})), 0);
  EXPECT_EQ(values(greatest(x.reshape({3, 2}))), (Values{3, 5, 9}));

  const auto gradient = fuse([](Expr y) {
    const auto [least, most] = extremes(y);
    const Term range = ExprParts::term(most * 2 - least);
    const Term ones = graph::broadcast(graph::constant(1, DType::float32), range->shape);
    return expr(Backpropagation({range}, {ExprParts::term(y)}).gradients({&ones, 1})[0]);
  });
  EXPECT_EQ(values(gradient(x)), (Values{2, -1, 0, -1, 2, 0}));
}

}  // namespace
}  // namespace tilery::detail
