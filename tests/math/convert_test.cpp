// Conversions, against a table of every value of each narrow float that is built from its
// definition.

#include <algorithm>

#include <tilery/core/convert.hpp>
#include <tilery/core/limits.hpp>

#include "math/paths.hpp"

namespace tilery::test {
namespace {

using Exact = long double;

template <class To>
struct Convert {
  template <class From>
  TILERY_KERNEL To operator()(From from) const {
    return detail::convert<To>(from);
  }
};

/// The values of codes 0, 1, 2 and so on. The last is where infinity, or e4m3fn's NaN, would be.
template <class T>
std::vector<Exact> magnitudes() {
  const int fraction = detail::is_same<T, half>            ? 10
                       : detail::is_same<T, bfloat16>      ? 7
                       : detail::is_same<T, float8_e4m3fn> ? 3
                                                           : 2;
  const int codes = 1 << (8 * sizeof(T) - 1);
  const int bias = (codes >> fraction) / 2 - 1;
  std::vector<Exact> values;
  for (int code = 0; code <= (fraction == 3 ? codes - 1 : codes - (1 << fraction)); ++code) {
    const int exponent = code >> fraction;
    const int significand = code % (1 << fraction) + (exponent > 0 ? 1 << fraction : 0);
    values.push_back(std::ldexp(Exact(significand), std::max(exponent, 1) - bias - fraction));
  }
  return values;
}

template <class T>
class NarrowFloat : public testing::Test {
 protected:
  static constexpr bool saturates = detail::is_same<T, float8_e4m3fn>;
  static constexpr int sign = 1 << (8 * sizeof(T) - 1);

  Exact value_of(int code) const {
    const std::size_t index = code % sign;
    const Exact size = index + 1 < table.size()                  ? table[index]
                       : index + 1 == table.size() && !saturates ? HUGE_VALL
                                                                 : NAN;
    return code < sign ? size : -size;
  }

  Exact nearest(Exact x) const {
    if (std::isnan(x)) return x;
    const Exact size = std::min(std::abs(x), table[table.size() - (saturates ? 2 : 1)]);
    auto code = std::ranges::lower_bound(table, size) - table.begin();
    if (code > 0) {
      const Exact middle = (table[code - 1] + table[code]) / 2;
      if (size < middle || (size == middle && code % 2 == 1)) --code;
    }
    return std::copysign(value_of(code), x);
  }

  /// Every tie with its neighbours in From, where rounding twice would show, and samples.
  template <class From>
  void expect_rounds_once() const {
    std::vector<From> inputs = samples<From>(3000);
    for (std::size_t code = 1; code < table.size(); ++code) {
      const Exact tie = (table[code - 1] + table[code]) / 2;
      if (tie >= std::numeric_limits<From>::max()) break;
      for (const int step : {-1, 0, 1}) {
        using Word = detail::Bits<sizeof(From)>;
        const auto near = detail::bit_cast<From>(
            static_cast<Word>(detail::bit_cast<Word>(static_cast<From>(tie)) + step));
        inputs.insert(inputs.end(), {near, static_cast<From>(-near)});
      }
    }
    expect_each<Convert<T>, T>(
        "narrowing", [&](T got, From x) { return identical(value_of(got.bits), nearest(x)); },
        inputs);
  }

  const std::vector<Exact> table = magnitudes<T>();
};

using NarrowFloats = testing::Types<half, bfloat16, float8_e4m3fn, float8_e5m2>;
TYPED_TEST_SUITE(NarrowFloat, NarrowFloats);

TYPED_TEST(NarrowFloat, WidensEveryCode) {
  using T = TypeParam;
  static_assert(std::is_trivial_v<T>);
  std::vector<T> all;
  for (int code = 0; code < 2 * this->sign; ++code) all.push_back(detail::from_code<T>(code));
  expect_each<Convert<float>, float>(
      "widening", [&](float got, T x) { return identical(got, this->value_of(x.bits)); }, all);
  EXPECT_EQ(static_cast<float>(detail::highest<T>()), this->nearest(HUGE_VALL));
  EXPECT_EQ(static_cast<float>(detail::lowest<T>()), this->nearest(-HUGE_VALL));
  EXPECT_TRUE(std::isnan(static_cast<float>(detail::quiet_nan<T>())));
}

TYPED_TEST(NarrowFloat, RoundsOnceToNearestEven) {
  this->template expect_rounds_once<float>();
  this->template expect_rounds_once<double>();
  this->template expect_rounds_once<int32>();
  this->template expect_rounds_once<int64>();
  this->template expect_rounds_once<uint64>();
}

template <class From, class... To>
void expect_saturation() {
  std::vector<From> inputs = samples<From>(3000);
  for (const int bits : {7, 8, 15, 16, 31, 32, 63, 64}) {
    const From edge = std::ldexp(From{1}, bits);
    inputs.insert(inputs.end(),
                  {edge, -edge, std::nextafter(edge, From{0}), std::nextafter(-edge, -2 * edge)});
  }
  const auto right = []<class T>(T got, From x) {
    using Limits = std::numeric_limits<T>;
    return got ==
           (std::isnan(x) ? 0 : std::clamp<Exact>(std::trunc(x), Limits::min(), Limits::max()));
  };
  (expect_each<Convert<To>, To>("saturating", right, inputs), ...);
}

TEST(Convert, FloatsSaturateToIntegers) {
  expect_saturation<float, int8, uint8, int16, uint16, int32, uint32, int64, uint64>();
  expect_saturation<double, int8, int32, uint32, int64, uint64>();
}

template <class T>
struct PackAndTakeHigh {
  TILERY_KERNEL float operator()(float low, float high) const {
    const uint32 word = detail::pack<T>(low, high);
    return detail::unpack<T>(word, 1) - 2 * static_cast<float>(detail::from_code<T>(word & 0xffff));
  }
};

TEST(Convert, PacksTheFirstElementLow) {
  const auto right = [](float got, float, float) { return got == 3; };
  const std::vector<float> low{1.0001F};
  const std::vector<float> high{4.9999F};
  expect_each<PackAndTakeHigh<half>, float>("pack", right, low, high);
  expect_each<PackAndTakeHigh<bfloat16>, float>("pack", right, low, high);
}

}  // namespace
}  // namespace tilery::test
