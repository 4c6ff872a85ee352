// The exact operations, on every pair of special values.

#include <tilery/math/functions.hpp>
#include <tilery/math/rounding.hpp>

#include "math/paths.hpp"

namespace tilery::test {
namespace {

namespace fn = detail::fn;
using detail::Rounding;

/// `expression` computes in Wide, from a and b, what must then be converted to T.
#define TILERY_ROW(Function, expression)                                                           \
  expect_each<Function, T>(                                                                        \
      #Function, [](T got, Wide a, Wide b) { return identical(got, static_cast<T>(expression)); }, \
      pairs.a, pairs.b)
#define TILERY_UNARY_ROW(Function, expression)                                             \
  expect_each<Function, T>(                                                                \
      #Function, [](T got, Wide a) { return identical(got, static_cast<T>(expression)); }, \
      pairs.a)

template <class T>
class IntegerArithmetic : public testing::Test {};
using Integers = testing::Types<int8, uint16, int32, uint32, int64, uint64>;
TYPED_TEST_SUITE(IntegerArithmetic, Integers);

TYPED_TEST(IntegerArithmetic, WrapsAndNeverTraps) {
  using T = TypeParam;
  using Wide = __int128;
  constexpr int width = 8 * sizeof(T);
  const Pairs<T> pairs;
  TILERY_UNARY_ROW(fn::Neg, -a);
  TILERY_UNARY_ROW(fn::Abs, a < 0 ? -a : a);
  TILERY_UNARY_ROW(fn::Sign, a < 0 ? -1 : a > 0);
  TILERY_ROW(fn::Add, a + b);
  TILERY_ROW(fn::Sub, a - b);
  TILERY_ROW(fn::Mul, static_cast<unsigned __int128>(a) * b);
  TILERY_ROW(fn::Truncdiv, b == 0 ? 0 : a / b);
  TILERY_ROW(fn::Modulo, b == 0 ? 0 : a % b);
  TILERY_ROW(fn::Remainder, b == 0 ? 0 : (a % b + b) % b);
  TILERY_ROW(fn::FloorDivide, b == 0 ? 0 : (a - (a % b + b) % b) / b);
  TILERY_ROW(fn::ShiftLeft, b < 0 || b >= width ? 0 : a << b);
  TILERY_ROW(fn::ShiftRight, a >> (b < 0 || b >= width ? width : b));
  TILERY_ROW(fn::Maximum, a < b ? b : a);
}

TYPED_TEST(IntegerArithmetic, ReadsBitsAsUnsignedOnRequest) {
  using T = TypeParam;
  using Wide = unsigned __int128;
  constexpr int width = 8 * sizeof(T);
  const auto bits = [](Wide x) { return Wide{static_cast<std::make_unsigned_t<T>>(x)}; };
  const Pairs<T> pairs;
  const auto expect = [&]<class F>(const char* name, F /*function*/, auto exact) {
    const auto right = [&](T got, T a, T b) { return got == static_cast<T>(exact(a, b)); };
    expect_each<F, T>(name, right, pairs.a, pairs.b);
  };
  expect("MultiplyHigh", fn::MultiplyHigh{}, [](Wide a, Wide b) { return a * b >> width; });
  expect("MultiplyHighUnsigned", fn::MultiplyHighUnsigned{},
         [&](Wide a, Wide b) { return bits(a) * bits(b) >> width; });
  expect("ShiftRightLogical", fn::ShiftRightLogical{},
         [&](Wide a, Wide b) { return bits(b) >= width ? 0 : bits(a) >> b; });
  expect("DivideUnsigned", fn::DivideUnsigned{},
         [&](Wide a, Wide b) { return b == 0 ? 0 : bits(a) / bits(b); });
  expect("RemainderUnsigned", fn::RemainderUnsigned{},
         [&](Wide a, Wide b) { return b == 0 ? 0 : bits(a) % bits(b); });
}

TEST(BoolArithmetic, AddIsOrAndMulIsAnd) {
  EXPECT_TRUE(fn::Add{}(true, true));
  EXPECT_FALSE(fn::Mul{}(true, false));
  EXPECT_FALSE(fn::BitNot{}(true));
  EXPECT_TRUE(fn::Maximum{}(false, true));
}

template <class T>
class FloatArithmetic : public testing::Test {};
using Floats = testing::Types<float, double>;
TYPED_TEST_SUITE(FloatArithmetic, Floats);

TYPED_TEST(FloatArithmetic, TreatsNanAndZeroAsStated) {
  using T = TypeParam;
  using Wide = T;
  const Pairs<T> pairs;
  TILERY_UNARY_ROW(fn::Neg, -a);
  TILERY_UNARY_ROW(fn::Abs, std::abs(a));
  TILERY_UNARY_ROW(fn::Sign, a < 0 ? -1 : a > 0);
  TILERY_ROW(fn::Div, a / b);
  TILERY_ROW(fn::ClampMin, std::isnan(b) || a < b ? b : a);
  TILERY_ROW(fn::ClampMax, std::isnan(b) || a > b ? b : a);
  const auto extreme = [](T got, T a, T b, T want) {
    return std::isunordered(a, b) ? std::isnan(got) : got == want;
  };
  expect_each<fn::Maximum, T>(
      "Maximum", [&](T got, T a, T b) { return extreme(got, a, b, std::fmax(a, b)); }, pairs.a,
      pairs.b);
  expect_each<fn::Minimum, T>(
      "Minimum", [&](T got, T a, T b) { return extreme(got, a, b, std::fmin(a, b)); }, pairs.a,
      pairs.b);
  TILERY_ROW(fn::NotEqual, !(a == b));
  TILERY_ROW(fn::Ordered<fn::NotEqual>, a < b || a > b);
  TILERY_ROW(fn::Unordered<fn::Less>, !(a >= b));
  TILERY_UNARY_ROW(fn::IsNan, std::isnan(a));
  TILERY_UNARY_ROW(fn::IsInf, static_cast<bool>(std::isinf(a)));
  TILERY_UNARY_ROW(fn::IsFinite, std::isfinite(a));
  expect_each<fn::Fma, T>(
      "Fma", [](T got, T a, T b, T c) { return identical(got, std::fma(a, b, c)); }, pairs.a,
      pairs.b, pairs.a);
}

template <class F, class T, class... Operands>
void expect_result(long double want, Operands... operands) {
  for (const auto& path : by_every_path<F, T>(std::vector<T>{static_cast<T>(operands)}...)) {
    EXPECT_PRED2(identical, path.results[0], want) << path.name << ", " << __PRETTY_FUNCTION__;
  }
}

TYPED_TEST(FloatArithmetic, DividesAsPythonDoes) {
  using T = TypeParam;
  expect_result<fn::FloorDivide, T>(9, 1, 0.1);
  expect_result<fn::FloorDivide, T>(-4, 7, -2);
  expect_result<fn::FloorDivide, T>(-0.0, -0.0, 3);
  expect_result<fn::FloorDivide, T>(-1, -5, HUGE_VAL);
  expect_result<fn::FloorDivide, T>(-HUGE_VAL, -5, 0);
  expect_result<fn::Remainder, T>(-1, 7, -2);
  expect_result<fn::Remainder, T>(NAN, 7, 0);
}

/// The exact result is positive, and lies between `below` and the next float.
template <class F, class T, class... Operands>
void expect_roundings(T below, bool nearest_is_below, Operands... operands) {
  const T above = std::nextafter(below, T{HUGE_VALF});
  expect_result<fn::Rounded<F, Rounding::down, false>, T>(below, operands...);
  expect_result<fn::Rounded<F, Rounding::toward_zero, false>, T>(below, operands...);
  expect_result<fn::Rounded<F, Rounding::up, false>, T>(above, operands...);
  expect_result<fn::Rounded<F, Rounding::nearest_even, false>, T>(nearest_is_below ? below : above,
                                                                  operands...);
}

TYPED_TEST(FloatArithmetic, RoundsInTheChosenDirection) {
  using T = TypeParam;
  using Limits = std::numeric_limits<T>;
  constexpr T e = Limits::epsilon();
  expect_roundings<fn::Add, T>(1, true, 1, e / 2);
  expect_roundings<fn::Sub, T>(1 - e / 2, false, 1, e / 16);
  expect_roundings<fn::Mul, T>(1 + 2 * e, true, 1 + e, 1 + e);
  expect_roundings<fn::Div, T>(1 - e, true, 1, 1 + e);
  expect_roundings<fn::Sqrt, T>(1, false, 1 + 2 * e);
  expect_roundings<fn::Fma, T>(1, true, e, e, 1);
  expect_roundings<fn::Add, T>(Limits::max(), false, Limits::max(), Limits::max());
  expect_result<fn::Rounded<fn::Add, Rounding::toward_zero, false>, T>(-1, -1, -e * 0.75);
  expect_result<fn::Rounded<fn::Add, Rounding::down, false>, T>(-0.0, 1, -1);
  EXPECT_EQ(std::fegetround(), FE_TONEAREST);
}

TYPED_TEST(FloatArithmetic, FlushesSubnormalsAfterRounding) {
  using T = TypeParam;
  using Limits = std::numeric_limits<T>;
  using Mul = fn::Rounded<fn::Mul, Rounding::nearest_even, true>;
  expect_result<Mul, T>(-0.0, Limits::min(), -0.5);
  expect_result<Mul, T>(0.0, Limits::min() / 2, 1024);
  expect_result<Mul, T>(Limits::min(), Limits::min(), 1 - Limits::epsilon() / 2);
}

}  // namespace
}  // namespace tilery::test
