// Each inexact function keeps its stated bound against long double, special values included.

#include <algorithm>

#include <tilery/math/functions.hpp>

#include "math/paths.hpp"
#include "support/sampling.hpp"

namespace tilery::test {
namespace {

namespace fn = detail::fn;
using Exact = long double;

constexpr int sample_count = sampled(200003);

template <class T>
Exact ulp_at(Exact value) {
  using Limits = std::numeric_limits<T>;
  const int exponent = std::max(std::ilogb(value), Limits::min_exponent - 1);
  return std::ldexp(Exact{Limits::epsilon()}, exponent);
}

/// NaN and zero must be exact. Infinity counts as the next value after the greatest.
template <class T>
bool is_within(T got, Exact want, double ulps, Exact slack = 0) {
  if (!std::isfinite(want) || (want == 0 && slack == 0)) return identical(got, want);
  const Exact past = std::ldexp(1.0L, std::numeric_limits<T>::max_exponent);
  want = std::clamp(want, -past, past);
  return std::abs(std::clamp<Exact>(got, -past, past) - want) <=
         std::max(ulps * ulp_at<T>(want), slack);
}

template <class F, class T>
void expect_ulps(const char* name, double ulps, Exact (*exact)(Exact)) {
  expect_each<F, T>(
      name, [&](T got, T x) { return is_within(got, exact(x), ulps); }, samples<T>(sample_count));
}

Exact sigmoid(Exact x) { return 1 / (1 + std::exp(-x)); }
Exact inverse_root(Exact x) { return 1 / std::sqrt(x); }

template <class T>
class Accuracy : public testing::Test {};
using Floats = testing::Types<float, double>;
TYPED_TEST_SUITE(Accuracy, Floats);

#define TILERY_ROW(Function, exact, ulps) \
  expect_ulps<fn::Function, TypeParam>(#Function, ulps, exact)

TYPED_TEST(Accuracy, WholeNumbersAreExact) {
  TILERY_ROW(Floor, floorl, 0);
  TILERY_ROW(Ceil, ceill, 0);
  TILERY_ROW(Trunc, truncl, 0);
  TILERY_ROW(Round, rintl, 0);
}

TYPED_TEST(Accuracy, OneOperand) {
  TILERY_ROW(Sqrt, sqrtl, 0.5);
  TILERY_ROW(Rsqrt, inverse_root, 2);
  TILERY_ROW(Exp, expl, 2);
  TILERY_ROW(Exp2, exp2l, 2);
  TILERY_ROW(Expm1, expm1l, 2);
  TILERY_ROW(Log, logl, 2);
  TILERY_ROW(Log2, log2l, 2);
  TILERY_ROW(Log10, log10l, 3);
  TILERY_ROW(Log1p, log1pl, 2);
  TILERY_ROW(Sin, sinl, 2);
  TILERY_ROW(Cos, cosl, 2);
  TILERY_ROW(Tan, tanl, 4);
  TILERY_ROW(Sinh, sinhl, 3);
  TILERY_ROW(Cosh, coshl, 3);
  TILERY_ROW(Tanh, tanhl, 3);
  TILERY_ROW(Erf, erfl, 3);
}

TYPED_TEST(Accuracy, LogarithmsAreExactAtPowersOfTheirBase) {
  using T = TypeParam;
  using Limits = std::numeric_limits<T>;
  std::vector<T> twos;
  std::vector<T> tens;
  for (int n = Limits::min_exponent - Limits::digits; n < Limits::max_exponent; ++n) {
    twos.push_back(std::ldexp(T{1}, n));
  }
  for (int n = Limits::min_exponent10 - Limits::digits10; n <= Limits::max_exponent10; ++n) {
    // A small subnormal lies so far from its power of ten that its true logarithm is not whole.
    const auto power = static_cast<T>(powl(10, n));
    if (static_cast<T>(log10l(power)) == static_cast<T>(n)) tens.push_back(power);
  }
  ASSERT_GT(std::ssize(tens), Limits::max_exponent10 - Limits::min_exponent10);
  expect_each<fn::Log2, T>("Log2", [](T got, T x) { return got == std::ilogb(x); }, twos);
  expect_each<fn::Log10, T>("Log10", [](T got, T x) { return got == rintl(log10l(x)); }, tens);
}

TYPED_TEST(Accuracy, TwoOperands) {
  using T = TypeParam;
  const Pairs<T> pairs;
  expect_each<fn::Pow, T>(
      "Pow", [](T got, T a, T b) { return is_within(got, powl(a, b), 4); }, pairs.a, pairs.b);
  expect_each<fn::Atan2, T>(
      "Atan2", [](T got, T a, T b) { return is_within(got, atan2l(a, b), 3); }, pairs.a, pairs.b);
}

TYPED_TEST(Accuracy, PowersAcrossTheWholeRange) {
  using T = TypeParam;
  const std::vector<T> bases = samples<T>(sample_count);
  std::vector<T> exponents;
  for (const T base : bases) {
    const Exact share = std::fmod(std::ssize(exponents) * 0.618L, 2.1L) - 1.05L;
    const Exact exponent = share * std::numeric_limits<T>::max_exponent / log2l(std::abs(base));
    exponents.push_back(static_cast<T>(base < 0 ? rintl(exponent) : exponent));
  }
  expect_each<fn::Pow, T>(
      "Pow", [](T got, T a, T b) { return is_within(got, powl(a, b), 4); }, bases, exponents);
}

#if !defined(__CUDACC__)
TYPED_TEST(Accuracy, PowersThatAFloatHoldsAreExactOnACpu) {
  using T = TypeParam;
  std::vector<T> bases;
  std::vector<T> exponents;
  for (int base = -300; base < 3000; ++base) {
    for (int halves = -8; halves < 110; ++halves) {
      const Exact power = powl(base / 4.0L, halves / 2.0L);
      if (static_cast<T>(power) != power) continue;
      bases.push_back(static_cast<T>(base) / 4);
      exponents.push_back(static_cast<T>(halves) / 2);
    }
  }
  expect_each<fn::Pow, T>(
      "Pow", [](T got, T a, T b) { return got == powl(a, b); }, bases, exponents);
}
#endif

TYPED_TEST(Accuracy, Remainders) {
  using T = TypeParam;
  const Pairs<T> pairs;
  expect_each<fn::Modulo, T>(
      "Modulo", [](T got, T a, T b) { return identical(got, fmodl(a, b)); }, pairs.a, pairs.b);
  // Just under a multiple, where the quotient rounds up to a whole number.
  std::vector<T> multiples;
  for (const T b : pairs.b) {
    multiples.push_back(std::nextafter(b * static_cast<T>(multiples.size()), T{0}));
  }
  expect_each<fn::Modulo, T>(
      "Modulo", [](T got, T a, T b) { return identical(got, fmodl(a, b)); }, multiples, pairs.b);
}

TYPED_TEST(Accuracy, Activations) {
  using T = TypeParam;
  const std::vector<T> inputs = samples<T>(sample_count);
  expect_each<fn::Sigmoid, T>(
      "Sigmoid",
      [](T got, T x) {
        return is_within(got, sigmoid(x), 5) ||
               (got == 0 && sigmoid(x) < std::numeric_limits<T>::min());
      },
      inputs);
  expect_each<fn::Gelu, T>(
      "Gelu",
      [](T got, T x) { return is_within(got, x * erfcl(-x / sqrtl(2)) / 2, 4, 3 * ulp_at<T>(x)); },
      inputs);
  expect_each<fn::GeluSlope, T>(
      "GeluSlope",
      [](T got, T x) {
        const Exact density = expl(-Exact{x} * x / 2) / sqrtl(2 * acosl(-1));
        return is_within(got, (erfcl(-x / sqrtl(2)) / 2) + (x * density), 0, 3 * ulp_at<T>(1));
      },
      inputs);
}

/// For x from `low` to `high`, the error is at most `bound(x, exact result)`.
template <class F>
void expect_near(const char* name, Exact (*exact)(Exact), float low, float high,
                 Exact (*bound)(Exact, Exact)) {
  std::vector<float> inputs = samples<float>(sample_count);
  std::erase_if(inputs, [&](float x) { return !(x >= low && x <= high); });
  expect_each<F, float>(
      name, [&](float got, float x) { return std::abs(got - exact(x)) <= bound(x, exact(x)); },
      inputs);
}

TEST(Accuracy, ApproximateForms) {
  const auto few_ulps = [](Exact, Exact y) { return 4 * ulp_at<float>(y); };
  const auto growing = [](Exact x, Exact y) { return (5 + 2 * std::abs(x)) * ulp_at<float>(y); };
  const auto absolute = [](Exact, Exact y) { return 1e-6L * std::max(1.0L, std::abs(y)); };
  expect_near<fn::ApproxExp>("ApproxExp", expl, -87, 88, growing);
  expect_near<fn::ApproxSigmoid>("ApproxSigmoid", sigmoid, -87, 1e5, growing);
  expect_near<fn::ApproxExp2>("ApproxExp2", exp2l, -125, 127, few_ulps);
  expect_near<fn::ApproxSqrt>("ApproxSqrt", sqrtl, 2e-38, 3e38, few_ulps);
  expect_near<fn::ApproxRsqrt>("ApproxRsqrt", inverse_root, 2e-38, 3e38, few_ulps);
  expect_near<fn::ApproxLog>("ApproxLog", logl, 2e-38, 3e38, absolute);
  expect_near<fn::ApproxLog2>("ApproxLog2", log2l, 2e-38, 3e38, absolute);
  expect_near<fn::ApproxSin>("ApproxSin", sinl, -3.14, 3.14, absolute);
  expect_near<fn::ApproxCos>("ApproxCos", cosl, -3.14, 3.14, absolute);
  expect_near<fn::ApproxTanh>("ApproxTanh", tanhl, -3e38, 3e38,
                              [](Exact, Exact y) { return std::abs(y) / 2048 + 2e-38L; });
  const Pairs<float> pairs;
  expect_each<fn::ApproxDiv, float>(
      "ApproxDiv",
      [](float got, float a, float b) {
        const bool in_range =
            std::isnormal(a) && std::isnormal(b) && std::isnormal(1 / b) && std::isnormal(a / b);
        return !in_range || is_within(got, Exact{a} / b, 4);
      },
      pairs.a, pairs.b);
}

}  // namespace
}  // namespace tilery::test
