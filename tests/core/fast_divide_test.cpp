// FastDivisor against the division instruction, and checked arithmetic against 128 bits.
#include <gtest/gtest.h>

#include <random>
#include <type_traits>
#include <vector>

#include <tilery/core/checked.hpp>
#include <tilery/core/fast_divide.hpp>

#include "support/errors.hpp"

namespace tilery::detail {
namespace {

static_assert(std::is_trivially_copyable_v<FastDivisor>);
static_assert(std::has_unique_object_representations_v<FastDivisor>);
static_assert(FastDivisor(7).divide(int64_max) == int64_max / 7 && FastDivisor().divide(9) == 9);

/// Small numbers, the neighbours of each power of two, and random ones of every width.
std::vector<int64> awkward_numbers() {
  std::mt19937_64 random(3);
  std::vector<int64> numbers = {int64_max, int64_max - 1};
  for (int64 n = 1; n < 300; ++n) numbers.push_back(n);
  for (int bits = 1; bits < 63; ++bits) {
    for (const int near : {-1, 0, 1}) numbers.push_back((int64{1} << bits) + near);
    for (int i = 0; i < 10; ++i) numbers.push_back(int64(random() >> bits) | 1);
  }
  return numbers;
}

// The error grows with n, so it shows first just below the greatest multiples of the divisor.
TEST(FastDivisor, IsExact) {
  const auto numbers = awkward_numbers();
  for (const int64 d : numbers) {
    const FastDivisor divisor(d);
    ASSERT_EQ(divisor.value(), d);
    for (const int64 n : numbers) {
      for (const int64 m : {n, n / d * d, n / d * d - (n < d ? 0 : 1)}) {
        ASSERT_EQ(divisor.divide(m), m / d) << m << " / " << d;
        if ((m | d) >> 31 != 0) continue;
        ASSERT_EQ(divisor.divide_small(static_cast<uint32>(m)), m / d) << m << " / " << d;
      }
    }
  }
}

TEST(FastDivisor, RefusesANegativeDivisor) {
  EXPECT_TRUE(test::throws([] { return FastDivisor(-1); }, "must not be negative"));
}

TEST(FastDivisor, TheHighProductFromHalvesIsExact) {
  const auto numbers = awkward_numbers();
  for (const uint64 a : numbers) {
    for (const uint64 b : numbers) {
      ASSERT_EQ(multiply_high_by_halves(2 * a + 1, ~b), multiply_high(2 * a + 1, ~b));
    }
  }
}

TEST(Checked, KnowsExactlyWhatFits) {
  const auto fits = [](__int128_t n) { return -int64_max <= n && n <= int64_max; };
  const auto numbers = awkward_numbers();
  for (const int64 a : numbers) {
    for (const int64 size : numbers) {
      for (const int64 b : {size, -size}) {
        ASSERT_EQ(product_fits(a, b), fits(__int128_t{a} * b)) << a << " * " << b;
        ASSERT_EQ(sum_fits(a, b), fits(__int128_t{a} + b)) << a << " + " << b;
        ASSERT_EQ(sum_fits(-a, b), fits(__int128_t{b} - a)) << b << " - " << a;
      }
    }
  }
}

}  // namespace
}  // namespace tilery::detail
