// Layouts as types: evaluation, slicing, and what the lifted algebra keeps static.
#include <gtest/gtest.h>

#include <type_traits>

#include <tilery/layout.hpp>

#include "layout/support.hpp"
#include "support/errors.hpp"

namespace tilery::test {
namespace {

using namespace literals;

constexpr auto tuple(auto... elements) { return tilery::make_tuple(elements...); }

constexpr auto fixed = make_layout(tuple(6_c, 2_c), tuple(8_c, 2_c));
static_assert(std::is_empty_v<decltype(fixed)> && is_static_v<decltype(fixed)>);
static_assert(sizeof(make_layout(tuple(1, 2_c), tuple(1_c, 1))) == 8);
static_assert(decltype(fixed(7_c))::value == 10);

TEST(Layout, TakesAnIndexOrACoordinateAtAnyLevel) {
  constexpr auto layout = make_layout(tuple(3, tuple(2_c, 3)), tuple(3, tuple(12, 1_c)));
  EXPECT_EQ(layout(16), 17);
  EXPECT_EQ(layout(1, 5), 17);
  EXPECT_EQ(layout(1, tuple(1, 2)), 17);
  EXPECT_EQ(layout(make_coord(1, tuple(1, 2))), 17);
  EXPECT_EQ(text(tuple(size(layout), size<1>(layout), cosize(layout), rank(layout), depth(layout))),
            "(18,6,21,_2,_2)");
  EXPECT_EQ(text(get<1>(layout)), "(_2,3):(12,_1)");
  EXPECT_EQ(text(flatten(layout)), "(3,_2,3):(3,12,_1)");
  EXPECT_EQ(make_layout(get<0>(layout), get<1>(layout)), layout);
  EXPECT_NE(make_layout(layout.shape()), layout);
}

TEST(Layout, CosizeIsOneMoreThanTheGreatestOffset) {
  EXPECT_EQ(text(cosize(fixed)), "_43");
  EXPECT_EQ(cosize(make_layout(tuple(4, 3), tuple(-1, 4))), 9);
  EXPECT_EQ(cosize(make_layout(tuple(4, 0), tuple(1, 4))), 0);
}

TEST(Layout, OffsetsHave64Bits) {
  const auto wide = make_layout(tuple(100'000, 100'000), tuple(100'000, 1));
  EXPECT_EQ(wide(99'999, 99'999), 9'999'999'999);
  EXPECT_EQ(cosize(wide), 10'000'000'000);
  EXPECT_EQ(right_inverse(wide)(wide(9'999'999'998)), 9'999'999'998);
  const auto huge = make_layout(int64{1} << 40);
  EXPECT_TRUE(throws([&] { logical_product(huge, huge); }, "must fit in 64 bits"));
}

TEST(Layout, ASliceAndItsOffsetRebuildTheLayout) {
  constexpr auto layout = make_layout(tuple(3, tuple(2_c, 4)), tuple(50, tuple(12_c, 1)));
  EXPECT_EQ(text(layout(_, tuple(_, 3))), "(3,_2):(50,_12)");
  EXPECT_EQ(text(dice(tuple(_, tuple(_, 3)), layout)), "(4):(1)");
  for (int k = 0; k < 4; ++k) {
    const auto [part, offset] = slice_and_offset(tuple(_, tuple(_, k)), layout);
    for (int i = 0; i < 6; ++i) EXPECT_EQ(offset + part(i), layout(i % 3, tuple(i / 3, k)));
  }
}

TEST(Algebra, StaticOperandsGiveStaticResults) {
  constexpr auto block = make_layout(tuple(2_c, 5_c), tuple(5_c, 1_c));
  constexpr auto grid = make_layout(tuple(3_c, 4_c));
  constexpr auto matrix = make_layout(tuple(8_c, 6_c, 2_c));
  constexpr auto tiler = tuple(4_c, make_layout(2_c, 3_c));
  EXPECT_EQ(text(coalesce(matrix)), "_96:_1");
  EXPECT_EQ(text(composition(fixed, make_layout(tuple(4_c, 3_c), tuple(3_c, 1_c)))),
            "((_2,_2),_3):((_24,_2),_8)");
  EXPECT_EQ(text(composition(matrix, tuple(_, 3_c))), "(_8,_3,_2):(_1,_8,_48)");
  EXPECT_EQ(text(complement(make_layout(4_c, 2_c), 24_c)), "(_2,_3):(_1,_8)");
  EXPECT_EQ(text(complement(make_layout(4_c, 2_c))), "_2:_1");
  EXPECT_EQ(text(right_inverse(block)), "(_5,_2):(_2,_1)");
  EXPECT_EQ(text(left_inverse(make_layout(tuple(3_c, 4_c), tuple(1_c, 5_c)))), "(_5,_4):(_1,_3)");
  EXPECT_EQ(text(logical_divide(matrix, tiler)), "((_4,_2),(_2,_3),_2):((_1,_4),(_24,_8),_48)");
  EXPECT_EQ(text(zipped_divide(matrix, tiler)), "((_4,_2),(_2,_3,_2)):((_1,_24),(_4,_8,_48))");
  EXPECT_EQ(text(tiled_divide(matrix, tiler)), "((_4,_2),_2,_3,_2):((_1,_24),_4,_8,_48)");
  EXPECT_EQ(text(logical_product(block, grid)), "((_2,_5),(_3,_4)):((_5,_1),(_10,_30))");
  EXPECT_EQ(text(blocked_product(block, grid)), "((_2,_3),(_5,_4)):((_5,_10),(_1,_30))");
  EXPECT_EQ(text(raked_product(block, grid)), "((_3,_2),(_4,_5)):((_10,_5),(_30,_1))");
}

TEST(Algebra, MixedOperandsKeepWhatIsStatic) {
  constexpr auto matrix = make_layout(tuple(1000, 300), tuple(512, 1_c));
  constexpr auto tiles = zipped_divide(matrix, tuple(128_c, 64_c));
  EXPECT_EQ(text(tiles), "((_128,_64),(8,5)):((512,_1),(65536,_64))");
  EXPECT_EQ(text(coalesce(make_layout(tuple(2_c, 4_c, 7)))), "56:_1");
  EXPECT_EQ(text(composition(make_layout(tuple(4_c, 9), tuple(1_c, 100)), 8_c)),
            "(_4,_2):(_1,100)");
  EXPECT_EQ(text(complement(make_layout(4_c, 2_c), 100)), "(_2,13):(_1,_8)");
  EXPECT_EQ(text(logical_product(make_layout(4_c), 5)), "(_4,5):(_1,_4)");
}

TEST(Algebra, RunTimeOperandsThatBreakARuleThrow) {
  const auto square = make_layout(tuple(2, 2), tuple(1, 10));
  const auto twice = make_layout(tuple(2, 2), tuple(1, 1));
  EXPECT_TRUE(throws([&] { composition(square, twice); }, "must not add up across a mode"));
  EXPECT_TRUE(throws([&] { composition(square, 3_c); }, "must divide evenly"));
  EXPECT_TRUE(throws([&] { composition(fixed, make_layout(2_c, -1)); }, "no negative stride"));
  EXPECT_TRUE(throws([&] { complement(twice, 8); }, "complement: in order of stride"));
  EXPECT_TRUE(throws([&] { left_inverse(twice); }, "must not overlap"));
  EXPECT_TRUE(throws([&] { coalesce(make_layout(0)); }, "positive extents"));
}

template <int Bits, int Base, int Shift>
void expect_swizzle_laws(Swizzle<Bits, Base, Shift> swizzle) {
  const auto layout = composition(swizzle, make_layout(1000));
  for (int x = 0; x < 1000; ++x) {
    ASSERT_EQ(swizzle(swizzle(x)), x);
    ASSERT_EQ(swizzle(x), swizzle(x >> Base << Base) + x % (1 << Base));
    ASSERT_LT(layout(x), cosize(layout));
  }
}

TEST(Swizzle, IsItsOwnInverseAndKeepsRuns) {
  expect_swizzle_laws(Swizzle<3, 4, 3>{});
  expect_swizzle_laws(Swizzle<2, 0, 5>{});
  expect_swizzle_laws(Swizzle<2, 3, -6>{});
  expect_swizzle_laws(Swizzle<0, 4, 3>{});
  static_assert(decltype(Swizzle<3, 4, 3>{}(Int<0b101'011'1001>{}))::value == 0b101'110'1001);
  static_assert(Swizzle<1, 0, -2>{}(0b001) == 0b101);
}

TEST(Swizzle, SlicesAndDividesPassUnderIt) {
  constexpr auto rows = make_layout(tuple(8_c, 8_c), tuple(8_c, 1_c));
  constexpr auto tile = composition(Swizzle<3, 0>{}, rows);
  static_assert(is_static_v<decltype(tile)> && size(tile) == 64 && cosize(tile) == 64);
  EXPECT_EQ(text(tile), "Swizzle(3,0,3) o _0 o (_8,_8):(_8,_1)");
  constexpr auto quarter = tuple(4_c, 4_c);
  for (int i = 0; i < 8; ++i) {
    for (int j = 0; j < 8; ++j) {
      const int64 offset = 8 * i + (i ^ j);
      const auto inner = tuple(i % 4, j % 4);
      EXPECT_EQ(tile(i, j), offset);
      EXPECT_EQ(tile(i, _)(j), offset);
      EXPECT_EQ(composition(tile, rows)(j, i), offset);
      EXPECT_EQ(logical_divide(tile, quarter)(i, j), offset);
      EXPECT_EQ(zipped_divide(tile, quarter)(tuple(_, _), tuple(i / 4, j / 4))(inner), offset);
      EXPECT_EQ(tiled_divide(tile, quarter)(inner, i / 4, j / 4), offset);
    }
  }
}

}  // namespace
}  // namespace tilery::test
