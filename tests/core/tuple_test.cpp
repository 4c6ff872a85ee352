// Tuple and Int: their sizes, construction and structured bindings.
#include <gtest/gtest.h>

#include <type_traits>

#include <tilery/core/int.hpp>
#include <tilery/core/tuple.hpp>

namespace tilery {
namespace {

using namespace literals;

using Static = Tuple<Tuple<_1, _1>, Tuple<_1, _1>, _1>;
static_assert(std::is_empty_v<Static> && sizeof(Static) == 1);
static_assert(sizeof(Tuple<int, int>) == 8);
static_assert(sizeof(Tuple<Tuple<int, int>, int, int>) == 16);
static_assert(sizeof(Tuple<_8, int>) == 4);
static_assert(sizeof(Tuple<int, int, _2>) == 8);
static_assert(sizeof(Tuple<Tuple<int, _2>, int, int>) == 12);
static_assert(sizeof(Tuple<_2, Tuple<_2, Tuple<_2, int>>>) == 4);
static_assert(std::is_trivially_copyable_v<Tuple<Tuple<int, _2>, long>>);

static_assert(std::is_same_v<decltype(6_c * 7_c - 1'000_c), Int<-958>>);
static_assert(std::is_same_v<decltype(4'000'000'000_c / 2_c < 1_c), Bool<false>>);

TEST(Tuple, ConvertsOnlyWhereNothingIsLost) {
  const Tuple<int64, int64> wide = Tuple(3, 4_c);
  EXPECT_EQ(get<0>(wide), 3);
  EXPECT_EQ(get<1>(wide), 4);
  static_assert(!std::is_constructible_v<Tuple<int, int>, Tuple<int64, int64>>);
  static_assert(!std::is_constructible_v<Tuple<int, int>, Tuple<int>>);
}

TEST(Tuple, BindsByValueAndByReference) {
  Tuple<int, _2, Tuple<int, int>> tuple(1, {}, {3, 4});
  auto& [first, second, rest] = tuple;
  first = 10;
  EXPECT_EQ(get<0>(tuple), 10);
  static_assert(decltype(second)::value == 2);

  auto [third, fourth] = rest;
  third += fourth;
  EXPECT_EQ(third, 7);
  EXPECT_EQ(get<0>(rest), 3);
}

}  // namespace
}  // namespace tilery
