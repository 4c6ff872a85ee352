// What a kernel does with scalars and counters: maths, random numbers, the order of tiles, fences.
#include "support/arrays.hpp"

namespace {

using namespace support;

TILERY_BACKEND_SUITE(Scalars);

static_assert(std::is_same_v<decltype(ty::sqrt(2.0F)), float>);
static_assert(std::is_same_v<decltype(ty::sqrt(2)), double>);
static_assert(std::is_same_v<decltype(ty::pow(ty::half{}, 2)), float>);
static_assert(std::is_same_v<decltype(ty::minimum(1, int64{2})), int64>);

struct Maths {
  TILERY_KERNEL void operator()(auto block, auto y, float half, int64 large) const {
    int at = 0;
    const auto put = [&](double value) { block.store(y, block.full(ty::shape<1>, value), at++); };
    put(ty::pow(half, 3));
    put(ty::sqrt(2.0));
    put(ty::minimum(7, large));
    put(ty::maximum(half, ty::not_a_number));
    put(ty::clamp(-ty::infinity, -1, 1));
    put(ty::ceil_divide(large, 1 << 30));
    put(ty::add(1.0F, 0x1p-30F, ty::rounding::up));
    put(ty::highest<ty::int8>());
  }
};

TYPED_TEST(Scalars, MathsAndConstants) {
  const double wanted[] = {0.125, std::sqrt(2.0), 7, not_a_number, -1, 5, 1 + 0x1p-23, 127};
  Array<double, 1> y({8});
  TypeParam::template run<32>(ty::grid(1), Maths{}, y.view(), 0.5F, (int64{1} << 32) + 1);
  EXPECT_TRUE(y.holds([&](const At& at) { return wanted[at[0]]; }, 1e-7));
  EXPECT_EQ(y({1}), wanted[1]);
  EXPECT_EQ(y({6}), wanted[6]);
}

struct Draws {
  TILERY_KERNEL void operator()(auto block, auto words, auto fractions, int64 seed) const {
    const auto [a, b, c, d] = ty::philox(seed, block.iota(ty::shape<1024>));
    int row = 0;
    for (const auto* tile : {&a, &b, &c, &d}) block.store(words, *tile, row++, 0);
    block.store(fractions, ty::uniform(a), 0);
  }
};

TYPED_TEST(Scalars, PhiloxGivesItsPublishedWords) {
  Array<ty::uint32, 2> words({4, 1024});
  Array<float, 1> fractions({1024});
  TypeParam::run(ty::grid(1), Draws{}, words.view(), fractions.view(), int64{0});
  const double known[] = {0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8};
  for (int w = 0; w < 4; ++w) EXPECT_EQ(words({w, 0}), known[w]);
  EXPECT_EQ(words({3, 1000}), ty::get<3>(ty::philox(0, 1000)));
  EXPECT_NE(ty::get<0>(ty::philox(int64{1} << 32, 0)), known[0]);
  EXPECT_NE(ty::get<0>(ty::philox(0, int64{1} << 32)), known[0]);
  EXPECT_TRUE(
      fractions.holds([&](const At& at) { return std::floor(words({0, at[0]}) / 256) / 0x1p24; }));
}

struct CountsTiles {
  TILERY_KERNEL void operator()(auto block, auto visits) const {
    for (const auto [i, j] : block.tiles(visits.extent(0), visits.extent(1), 4)) {
      block.atomic_add(visits, block.full(ty::shape<1, 1>, 1), i, j);
    }
  }
};

TYPED_TEST(Scalars, PersistentBlocksTakeEachTileOnce) {
  for (const At extents : {At{11, 5}, At{1, 2}, At{0, 3}}) {
    Array<int, 2> visits(extents, constant(0));
    TypeParam::template run<32>(ty::grid(3), CountsTiles{}, visits.view());
    EXPECT_TRUE(visits.holds(constant(1)));
  }
}

struct LastBlockSums {
  TILERY_KERNEL void operator()(auto block, auto parts, auto arrivals) const {
    block.store(parts, block.full(ty::shape<1, 64>, block.id(0)), block.id(0), 0);
    block.fence();
    const auto earlier = block.atomic_add(arrivals, block.full(ty::shape<1>, 1), 0);
    if (ty::item(earlier) < block.count(0) - 1) return;
    block.fence();
    block.store(parts, ty::sum(block.load(parts, ty::shape<32, 64>, 0, 0), ty::axis<0>), 0, 0);
  }
};

TYPED_TEST(Scalars, TheLastBlockToArriveSeesTheOthersStores) {
  Array<int, 2> parts({20, 64});
  Array<int, 1> arrivals({1}, constant(0));
  TypeParam::run(ty::grid(20), LastBlockSums{}, parts.view(), arrivals.view());
  EXPECT_TRUE(parts.holds([](const At& at) { return at[0] == 0 ? 190 : at[0]; }));
}

struct SumsACrop {
  TILERY_KERNEL void operator()(auto block, auto x, auto y, int64 begin, int64 end) const {
    const auto tile = ty::crop(block.load(x, ty::shape<2, 64>, 0, 0), ty::axis<1>, begin, end);
    block.store(y, ty::sum(tile, ty::axis<1>), 0, 0);
  }
};

TYPED_TEST(Scalars, ACropNarrowsWhatIsValid) {
  Array<float, 2> x({2, 40}, [](const At& at) { return at[1]; });
  for (const At each :
       {At{3, 6, 12}, At{-(int64{1} << 40), 3, 3}, At{38, int64{1} << 40, 77}, At{9, 2, 0}}) {
    Array<float, 2> y({2, 1});
    TypeParam::template run<32>(ty::grid(1), SumsACrop{}, ty::divisible<8>(x.view()), y.view(),
                                each[0], each[1]);
    EXPECT_TRUE(y.holds(constant(each[2])));
  }
}

}  // namespace
