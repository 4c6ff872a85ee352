// That each public name reaches its function, with the right types. Accuracy is tested in math/.
#include "support/backends.hpp"

namespace {

namespace ty = tilery;
using support::Buffer;

TILERY_BACKEND_SUITE(TileMath);

// X(an expression in the tiles a = 0.75, b = -2 (an int32) and nan, its value)
#define TILERY_CASES(X)                                                             \
  X(ty::abs(b), 2)                                                                  \
  X(ty::sign(b), -1)                                                                \
  X(ty::floor(-a), -1)                                                              \
  X(ty::ceil(a), 1)                                                                 \
  X(ty::trunc(-a), 0)                                                               \
  X(ty::round(a * 6), 4)                                                            \
  X(ty::floor(b), -2)                                                               \
  X(ty::isnan(nan), 1)                                                              \
  X(ty::isinf(a / 0), 1)                                                            \
  X(ty::isfinite(nan), 0)                                                           \
  X(ty::sqrt(-b), std::sqrt(2))                                                     \
  X(ty::rsqrt(a), 1 / std::sqrt(0.75))                                              \
  X(ty::exp(b), std::exp(-2))                                                       \
  X(ty::exp2(b), 0.25)                                                              \
  X(ty::expm1(a), std::expm1(0.75))                                                 \
  X(ty::log(a), std::log(0.75))                                                     \
  X(ty::log2(a), std::log2(0.75))                                                   \
  X(ty::log10(a), std::log10(0.75))                                                 \
  X(ty::log1p(a), std::log(1.75))                                                   \
  X(ty::sin(b), std::sin(-2))                                                       \
  X(ty::cos(b), std::cos(2))                                                        \
  X(ty::tan(a), std::tan(0.75))                                                     \
  X(ty::sinh(a), std::sinh(0.75))                                                   \
  X(ty::cosh(a), std::cosh(0.75))                                                   \
  X(ty::tanh(a), std::tanh(0.75))                                                   \
  X(ty::erf(a), std::erf(0.75))                                                     \
  X(ty::sigmoid(b), 1 / (1 + std::exp(2)))                                          \
  X(ty::gelu(a), 0.375 * std::erfc(-0.75 / std::sqrt(2)))                           \
  X(ty::atan2(a, b), std::atan2(0.75, -2))                                          \
  X(ty::pow(b, 3), -8)                                                              \
  X(ty::pow(a, b), 16.0 / 9)                                                        \
  X(ty::maximum(a, b), 0.75)                                                        \
  X(ty::minimum(0, a), 0)                                                           \
  X(ty::isnan(ty::maximum(a, nan)), 1)                                              \
  X(ty::clamp(a, 6, 1), 1)                                                          \
  X(ty::floor_divide(7, b), -4)                                                     \
  X(ty::remainder(7, b), -1)                                                        \
  X(ty::add(a, b), -1.25)                                                           \
  X(ty::div(1, b), -0.5)                                                            \
  X(ty::fma(a, b, 1), -0.5)                                                         \
  X(ty::ordered::not_equal(a, nan), 0)                                              \
  X(ty::ordered::greater(a, b), 1)                                                  \
  X(ty::unordered::less(nan, a), 1)                                                 \
  X(ty::unordered::less(a, b), 0)                                                   \
  X(ty::add(a, 1e-20F, ty::rounding::up) - a, 0x1p-24)                              \
  X(ty::sub(a, 1e-20F, ty::flush_to_zero, ty::rounding::toward_zero) - a, -0x1p-24) \
  X(ty::sqrt(a, ty::rounding::up) - ty::sqrt(a, ty::rounding::down), 0x1p-24)       \
  X(ty::fma(a, 1, 1e-20F, ty::rounding::nearest_even) - a, 0)                       \
  X(ty::mul(a, 0x1p-126F), 0x1.8p-127)                                              \
  X(ty::mul(a, 0x1p-126F, ty::flush_to_zero), 0)                                    \
  X(ty::approx::exp(a), std::exp(0.75))                                             \
  X(ty::approx::rsqrt(a), 1 / std::sqrt(0.75))                                      \
  X(ty::approx::div(a, b), -0.375)

struct EveryFunction {
  TILERY_KERNEL void operator()(auto block, auto reals, auto integers, auto out) const {
    const auto a = block.load(reals, ty::shape<4>, 0);
    const auto b = block.load(integers, ty::shape<4>, 0);
    const auto nan = (a - a) / 0;
    int row = 0;
#define TILERY_ROW(expression, value) block.store(out, expression, row++);
    TILERY_CASES(TILERY_ROW)
#undef TILERY_ROW
  }
};

TYPED_TEST(TileMath, EachNameComputesItsFunction) {
#define TILERY_ROW(expression, value) {#expression, value},
  const std::vector<std::pair<const char*, double>> cases{TILERY_CASES(TILERY_ROW)};
#undef TILERY_ROW
  Buffer<ty::bfloat16> reals(4, 0.75);
  Buffer<int> integers(4, -2);
  Buffer<double> out(4 * std::ssize(cases), 99);
  TypeParam::run(ty::grid(1), EveryFunction{}, ty::view(reals.data(), 4),
                 ty::view(integers.data(), 4), ty::view(out.data(), out.size()));
  for (int i = 0; i < out.size(); ++i) {
    const auto& [expression, value] = cases[i / 4];
    EXPECT_NEAR(out[i], value, 1e-6 * std::abs(value)) << expression;
  }
}

}  // namespace
