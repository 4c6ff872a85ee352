// The functions of nested integer tuples. A printed `_` shows that a result is static.
#include <gtest/gtest.h>

#include <tilery/layout.hpp>

#include "layout/support.hpp"
#include "support/errors.hpp"

namespace tilery::test {
namespace {

using namespace literals;

constexpr auto tuple(auto... elements) { return tilery::make_tuple(elements...); }

void expect_figures(auto flat, auto longer, auto nested) {
  EXPECT_EQ(tuple(product(flat), product(longer), size(nested)), tuple(32, 64, 32));
  EXPECT_EQ(tuple(max(flat), max(longer), max(nested)), tuple(8, 8, 8));
  EXPECT_EQ(tuple(min(flat), min(longer), min(nested)), tuple(4, 2, 1));
  EXPECT_EQ(tuple(sum(flat), sum(longer), sum(nested)), tuple(12, 14, 13));
  EXPECT_EQ(inner_product(flat, flat), 80);
  EXPECT_EQ(inner_product(longer, longer), 84);
  EXPECT_EQ(inner_product(nested, nested), 73);
  EXPECT_EQ(compact_col_major(flat), tuple(1, 8));
  EXPECT_EQ(compact_col_major(longer), tuple(1, 8, 32));
  EXPECT_EQ(text(tuple(rank(flat), rank(nested), depth(flat), depth(nested))), "(_2,_3,_1,_2)");
}

TEST(IntTuple, FiguresAreTheSameStaticDynamicOrMixed) {
  expect_figures(tuple(8_c, 4_c), tuple(8_c, 4_c, 2_c), tuple(tuple(1_c, 2_c), 8_c, 2_c));
  expect_figures(tuple(8, 4), tuple(8, 4, 2), tuple(tuple(1, 2), 8, 2));
  expect_figures(tuple(8_c, 4), tuple(8U, 4L, 2_c), tuple(tuple(1, 2_c), 8, 2_c));
}

TEST(IntTuple, ResultsAreStaticWhereTheirInputsAre) {
  constexpr auto s = tuple(tuple(1_c, 2_c), 8_c, 2_c);
  EXPECT_EQ(text(tuple(product(s), sum(s), min(s), max(s), inner_product(s, s))),
            "(_32,_13,_1,_8,_73)");
  EXPECT_EQ(text(inner_product(tuple(5, 3_c), tuple(0_c, 2_c))), "_6");
  EXPECT_EQ(text(ceil_div(tuple(9_c, tuple(8, 8_c)), tuple(4_c, tuple(4_c, 4_c)))), "(_3,(2,_2))");
  EXPECT_EQ(text(flatten(tuple(tuple(1, tuple(2_c)), tuple(), 3))), "(1,_2,3)");
  EXPECT_EQ(text(get<0, 1>(s)), "_2");
  EXPECT_EQ(text(map([](auto x, auto y) { return x + y; }, tuple(1_c, 2), tuple(3_c, 4_c))),
            "(_4,6)");
}

TEST(IntTuple, CompactStrides) {
  EXPECT_EQ(text(compact_col_major(tuple(tuple(1_c, 2_c), 8_c, 2_c))), "((_0,_1),_2,_16)");
  EXPECT_EQ(text(compact_col_major(tuple(tuple(1, 2), 8, 2))), "((_1,1),2,16)");
  EXPECT_EQ(text(compact_col_major(tuple(tuple(1, 2_c), 8, 2_c))), "((_1,1),2,16)");
  EXPECT_EQ(text(compact_col_major(tuple(8_c, 4, 2))), "(_1,_8,32)");
  EXPECT_EQ(text(compact_row_major(tuple(tuple(3, 2), 1_c, 8_c))), "((16,_8),_0,_1)");
  EXPECT_EQ(text(compact_col_major(7)), "_1");
}

TEST(IntTuple, RunTimeResultsHave64Bits) {
  constexpr int big = 2'000'000'000;
  EXPECT_EQ(product(tuple(big, big)), 4'000'000'000'000'000'000);
  EXPECT_EQ(sum(tuple(big, big)), 4'000'000'000);
  EXPECT_EQ(inner_product(tuple(big, 1), tuple(4_c, 1)), 8'000'000'001);
  EXPECT_EQ(get<2>(compact_col_major(tuple(big, 4_c, 2))), 8'000'000'000);
  EXPECT_EQ(ceil_div(detail::int64_max, 2), int64{1} << 62);
  EXPECT_EQ(min(tuple(-1, 1U)), -1);
}

TEST(IntTuple, EqualityIsStaticWhereTypesDecideIt) {
  static_assert(decltype(tuple(1_c, tuple(2_c)) == tuple(1_c, tuple(2_c)))::value);
  static_assert(decltype(tuple(1_c, 2) != tuple(3_c, 2))::value);
  static_assert(!decltype(tuple(1, 2) == tuple(1, tuple(2)))::value);
  static_assert(!decltype(tuple(1, 2) == tuple(1, 2, 3))::value);
  EXPECT_TRUE(tuple(1, tuple(2_c)) == tuple(1_c, tuple(2L)));
  EXPECT_TRUE(tuple(1, 2) != tuple(1, 3));
}

TEST(IntTuple, CongruentAndCompatible) {
  static_assert(decltype(congruent(tuple(1, tuple(2, 3)), tuple(4_c, tuple(5, 6))))::value);
  static_assert(!decltype(congruent(tuple(1, tuple(2, 3)), tuple(4, 5)))::value);
  static_assert(decltype(compatible(24_c, tuple(4_c, 6_c)))::value);
  EXPECT_TRUE(compatible(tuple(4, 6), tuple(tuple(2, 2), 6)));
  EXPECT_FALSE(compatible(tuple(tuple(2, 2), 6), tuple(4, 6)));
  EXPECT_FALSE(compatible(tuple(6, 4), tuple(tuple(2, 2), 6)));
  EXPECT_FALSE(compatible(tuple(24), 24));
}

TEST(IntTuple, IndicesAndCoordinatesAreInverse) {
  constexpr auto shape = tuple(3, tuple(2_c, 4));
  EXPECT_EQ(idx2crd(16, shape), tuple(1, tuple(1, 2)));
  EXPECT_EQ(idx2crd(make_coord(1, 5), shape), tuple(1, tuple(1, 2)));
  EXPECT_EQ(text(idx2crd(7_c, tuple(3_c, 4))), "(_1,_2)");
  EXPECT_EQ(text(crd2idx(tuple(1_c, 2_c), tuple(3_c, 4))), "_7");
  constexpr auto stride = compact_row_major(shape);
  for (int i = 0; i < 24; ++i) {
    EXPECT_EQ(crd2idx(idx2crd(i, shape), shape), i);
    EXPECT_EQ(crd2idx(idx2crd(i, shape, stride), shape, stride), i);
  }
  EXPECT_TRUE(throws([] { idx2crd(3, tuple(2, 2), tuple(1, 4)); }, "must be compact"));
}

TEST(IntTuple, SliceAndDice) {
  const auto both = [](auto coord) {
    constexpr auto a = tuple(2, 3, 4, tuple(5, 6));
    return text(slice(coord, a)) + " " + text(dice(coord, a));
  };
  EXPECT_EQ(both(1), "() (2,3,4,(5,6))");
  EXPECT_EQ(both(_), "(2,3,4,(5,6)) ()");
  EXPECT_EQ(both(tuple(_, 1, _, _)), "(2,4,(5,6)) (3)");
  EXPECT_EQ(both(tuple(_, 1, _, tuple(_, _))), "(2,4,5,6) (3)");
  EXPECT_EQ(both(tuple(_, 1, _, tuple(_, 2))), "(2,4,5) (3,6)");
  EXPECT_EQ(both(tuple(_, 1, _, tuple(1, 2))), "(2,4) (3,5,6)");
}

TEST(IntTuple, Prints) {
  constexpr auto t = tuple(tuple(1, 2_c), int8{8}, tuple(), _, -2_c);
  EXPECT_EQ(text(t), "((1,_2),8,(),_,_-2)");
  testing::internal::CaptureStdout();
  print(t);
  EXPECT_EQ(testing::internal::GetCapturedStdout(), text(t));
}

}  // namespace
}  // namespace tilery::test
