// Each family's kernels agree with its decomposition into primitives.

#include <gtest/gtest.h>

#include <tilery/fuse.hpp>
#include <tilery/operators.hpp>

#include "families/attention/attention.hpp"
#include "families/convolution/convolution.hpp"
#include "families/matmul/matmul.hpp"
#include "families/scatter/scatter.hpp"
#include "graph/expr.hpp"
#include "graph/terms.hpp"

namespace tilery::detail {
namespace {

/// Small whole numbers, some of which repeat.
Term numbers(const Expr& seed, const Dims& shape, DType dtype = DType::float64) {
  const Expr counted = positions(seed.broadcast_to({element_count(shape)}), 0);
  return ExprParts::term(astype(remainder(counted * counted + seed, 7) - 1, dtype).reshape(shape));
}

void expect_agreement(const Family& family, const Attributes& attributes,
                      const std::function<std::vector<Term>(const Expr&)>& operands) {
  const auto compare = fuse([&](Expr seed) {
    const Term fast = graph::call(family, operands(seed), attributes).front();
    const Term plain = family.decompose(operands(seed), attributes).front();
    EXPECT_EQ(fast->kind, Operation::Kind::call);
    EXPECT_EQ(fast->shape, plain->shape);
    const Expr expected = ExprParts::make(plain, DType::float64);
    return std::pair(max(abs(ExprParts::make(fast, DType::float64) - expected)),
                     max(abs(expected)));
  });
  const int64 seed = 3;
  const auto [error, size] = compare(Tensor::from_pointer(&seed, {1}));
  EXPECT_LE(*error.data<double>(), 1e-12) << family.name();
  EXPECT_GE(*size.data<double>(), 1) << family.name();
}

TEST(Decompositions, AgreeWithTheKernels) {
  expect_agreement(matmul_family(), {0}, [](const Expr& seed) {
    return std::vector{numbers(seed, {2, 1, 5, 9}), numbers(seed, {1, 3, 9, 4})};
  });
  expect_agreement(convolution_family(), ConvolutionOptions{{2, 1}, {1, 2}, {1, 2}}.attributes(),
                   [](const Expr& seed) {
                     return std::vector{numbers(seed, {2, 3, 8, 7}), numbers(seed, {4, 3, 3, 2})};
                   });
  expect_agreement(convolution_family(),
                   ConvolutionOptions{.surplus = {0, 1}, .groups = 2}.attributes(),
                   [](const Expr& seed) {
                     return std::vector{numbers(seed, {2, 6, 8, 7}), numbers(seed, {4, 3, 3, 2})};
                   });
  expect_agreement(attention_family(), {1}, [](const Expr& seed) {
    return std::vector{numbers(seed, {3, 4, 3, 8}), numbers(seed, {3, 2, 5, 8}),
                       numbers(seed, {3, 2, 5, 6}), graph::literal(0.125),
                       numbers(seed, {3}, DType::int32)};
  });
  expect_agreement(scatter_add_family(), {4}, [](const Expr& seed) {
    return std::vector{numbers(seed, {20}, DType::int64), numbers(seed, {20, 3})};
  });
  expect_agreement(scatter_family(), {0, -4, 4}, [](const Expr& seed) {
    return std::vector{numbers(seed, {4, 3}), numbers(seed, {20, 3}),
                       numbers(seed, {20}, DType::int64)};
  });
}

}  // namespace
}  // namespace tilery::detail
