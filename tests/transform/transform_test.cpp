// Each transform alone: its map, its validity, its inverse and its refusals.
#include <gtest/gtest.h>

#include <map>
#include <random>
#include <type_traits>
#include <vector>

#include <tilery/layout.hpp>
#include <tilery/transform.hpp>

#include "support/errors.hpp"

namespace tilery::transform {
namespace {

using namespace literals;
using test::throws;

constexpr auto tuple(auto... elements) { return tilery::make_tuple(elements...); }

/// `n(4_c)` is the parameter 4, static or not.
void expect_examples(auto n) {
  const auto maps = [](auto transform, auto upper, auto lower) {
    EXPECT_EQ(transform.lower(upper), lower);
    EXPECT_EQ(transform.upper(lower), upper);
    EXPECT_TRUE(transform.valid(upper));
    EXPECT_EQ(std::is_empty_v<decltype(transform)>, is_static_v<decltype(n(1_c))>);
  };
  maps(merge(n(4_c), n(5_c)), tuple(13), tuple(2, 3));
  maps(unmerge(n(3_c), n(4_c), n(2_c)), tuple(1, 3, 0), tuple(14));
  maps(embed(tuple(n(2_c), n(3_c)), tuple(n(12_c), n(1_c))), tuple(1, 2), tuple(14));
  maps(offset(n(48_c), n(16_c)), tuple(5), tuple(21));
  maps(pass_through(n(60_c)), tuple(25), tuple(25));
  maps(slice(n(10_c), n(3_c), n(7_c)), tuple(2), tuple(5));
  maps(freeze(n(6_c)), tuple(), tuple(6));
  maps(xor_swizzle(n(8_c), n(4_c)), tuple(7, 1), tuple(7, 2));
  maps(replicate(n(1_c)), tuple(0), tuple());
  maps(permute<2, 0, 1>(unmerge(n(3_c), n(4_c), n(2_c))), tuple(0, 1, 3), tuple(14));
  maps(beside(freeze(n(6_c)), merge(n(4_c), n(5_c))), tuple(13), tuple(6, 2, 3));
  EXPECT_EQ(replicate(n(3_c), n(4_c)).lower(2, 3), tuple());

  const auto padded = pad(n(3_c), n(1_c), n(1_c));
  EXPECT_EQ(padded.lengths(), tuple(5));
  for (int i = 0; i < 5; ++i) {
    EXPECT_EQ(padded.lower(i), tuple(i - 1));
    EXPECT_EQ(padded.upper(i - 1), tuple(i));
    EXPECT_EQ(padded.valid(i), 1 <= i && i <= 3);
  }
}

TEST(Transform, WithStaticParameters) {
  expect_examples([](auto n) { return n; });
  static_assert(merge(4_c, 5).lower(13) == tuple(2, 3) && merge(4, 5).upper(2, 3) == tuple(13));
  static_assert(is_static_v<decltype(merge(4_c, 5_c).lengths())>);
}

TEST(Transform, WithRunTimeParameters) {
  expect_examples([](auto n) { return int(n); });
}

TEST(Transform, NothingOutsideTheLengthsIsValid) {
  EXPECT_FALSE(merge(4, 5).valid(20));
  EXPECT_FALSE(merge(4, 5).valid(-1));
  EXPECT_FALSE(merge(4, 0).valid(0));
  EXPECT_FALSE(unmerge(3, 4).valid(0, 4));
  EXPECT_FALSE(replicate(3, 4).valid(3, 0));
  EXPECT_FALSE(slice(10, 3, 7).valid(4));
}

TEST(Transform, MergeIsExactForIndicesOf63Bits) {
  std::mt19937_64 random(5);
  for (int trial = 0; trial < 20'000; ++trial) {
    const auto inner = int64(random() >> (33 + random() % 31)) + 1;
    const auto middle = int64(random() >> (33 + random() % 31)) + 1;
    const int64 outer = detail::int64_max / inner / middle;
    const auto i = int64(random() % (outer * middle * inner));
    const auto digits = tuple(i / inner / middle, i / inner % middle, i % inner);
    ASSERT_EQ(merge(outer, middle, inner).lower(i), digits);
    ASSERT_EQ(merge(outer, detail::FastDivisor(middle), inner).upper(digits), tuple(i));
  }
}

TEST(Transform, EmbedMapsBackExactlyWhereItIsOneToOne) {
  std::mt19937 random(9);
  const auto between = [&](int low, int high) { return low + int(random() % (high - low + 1)); };
  for (int trial = 0; trial < 300; ++trial) {
    const auto lengths = tuple(between(1, 4), between(1, 4), between(1, 4));
    const auto strided = embed(lengths, tuple(between(-3, 9), between(-3, 9), between(-3, 9)));
    std::map<int64, std::vector<int>> preimages;
    for (int i = 0; i < size(lengths); ++i) {
      preimages[get<0>(strided.lower(idx2crd(i, lengths)))].push_back(i);
    }
    for (int x = preimages.begin()->first - 1, last = preimages.rbegin()->first + 1; x <= last;
         ++x) {
      if (preimages[x].size() == 1) {
        ASSERT_EQ(strided.upper(x), idx2crd(preimages[x][0], lengths));
      } else {
        ASSERT_TRUE(
            throws([&] { strided.upper(x); }, preimages[x].empty() ? "no upper" : "several"));
      }
    }
  }
}

TEST(Transform, RefusesBadParametersAndCoordinatesWithNoInverse) {
  constexpr int64 huge = int64{1} << 40;
  EXPECT_TRUE(throws([] { merge(4, -5); }, "must not be negative"));
  EXPECT_TRUE(throws([] { pad(4, -1, 0); }, "must not be negative"));
  EXPECT_TRUE(throws([] { freeze(-1); }, "must not be negative"));
  EXPECT_TRUE(throws([] { slice(4, 3, 5); }, "begin <= end <= length"));
  EXPECT_TRUE(throws([] { xor_swizzle(4, 6); }, "power of two"));
  EXPECT_TRUE(throws([&] { merge(huge, huge); }, "fit in 64 bits"));
  EXPECT_TRUE(throws([&] { unmerge(huge, huge); }, "fit in 64 bits"));
  EXPECT_TRUE(throws([&] { embed(tuple(huge), tuple(-huge)); }, "fit in 64 bits"));
  EXPECT_TRUE(throws([] { merge(4, 5).upper(1, 7); }, "no upper coordinate"));
  EXPECT_TRUE(throws([] { freeze(3).upper(2); }, "no upper coordinate"));
  EXPECT_TRUE(throws([] { replicate(3, 4).upper(); }, "several upper coordinates"));
}

}  // namespace
}  // namespace tilery::transform
