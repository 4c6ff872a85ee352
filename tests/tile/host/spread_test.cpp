// The laws of spreads, checked on host values over many more shapes than kernels could be built
// for.
#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <map>
#include <random>
#include <vector>

#include <tilery/tile/cuda/spread.hpp>

namespace {

using namespace tilery::detail;
using Place = std::vector<int>;

/// The point in a register.
Place point_of(const Spread& spread, int rank, int value, int thread) {
  const int warps = spread.size(Unit::warp);
  Place point;
  for (int a = 0; a < rank; ++a) {
    point.push_back(static_cast<int>(spread.coordinate(Unit::value, a)(value) +
                                     spread.coordinate(Unit::lane, a)(thread % 32) +
                                     spread.coordinate(Unit::warp, a)(thread / 32 % warps) +
                                     spread.coordinate(Unit::block, a)(thread / 32 / warps)));
  }
  return point;
}

/// Every element is held, as often as the repeating digits say, by exactly the launch's threads.
void check_covers(const Spread& spread, const Ints& extents, Geometry geometry) {
  ASSERT_EQ(spread.size(Unit::lane), 32);
  ASSERT_EQ(spread.size(Unit::warp), geometry.threads / 32);
  ASSERT_EQ(spread.size(Unit::block), geometry.cluster);
  std::map<Place, int> holders;
  for (int thread = 0; thread < geometry.threads * geometry.cluster; ++thread) {
    for (int v = 0; v < spread.size(Unit::value); ++v) {
      const Place point = point_of(spread, extents.count, v, thread);
      if (std::ranges::equal(point, extents, std::less{})) ++holders[point];
    }
  }
  ASSERT_EQ(holders.size(), product_of(extents, 0, extents.count));
  for (const auto& [point, count] : holders) ASSERT_EQ(count, spread.cover(no_axis));
}

void for_random_tiles(const std::function<void(const Spread&, const Ints&, Geometry)>& check) {
  std::mt19937 random(1);
  const auto pick = [&](std::initializer_list<int> choices) {
    return choices.begin()[random() % choices.size()];
  };
  for (int trial = 0; trial < 120; ++trial) {
    Ints extents;
    for (int rank = pick({1, 2, 2, 3, 4}); extents.count < rank;) {
      extents.push(product_of(extents, 0, extents.count) > 16 ? pick({1, 2, 3})
                                                              : pick({1, 2, 5, 8, 12, 33, 64}));
    }
    const Geometry geometry{pick({32, 96, 128, 256}), pick({1, 1, 2, 3}), pick({2, 4, 8, 16})};
    SCOPED_TRACE(trial);
    check(default_spread(extents, static_cast<int>(random() % extents.count), geometry), extents,
          geometry);
  }
}

TEST(Spread, HoldsEveryElement) { for_random_tiles(check_covers); }

TEST(Spread, AProjectionLiesWhereBroadcastingWantsIt) {
  for_random_tiles([](const Spread& spread, const Ints& extents, Geometry geometry) {
    const int axis = extents[0] % extents.count;
    const Ints smaller = replaced(extents, axis, 1);
    const Spread projected = spread.projected(smaller);
    const UnitModes partner = spread.pick(Unit::value, ~spread.collapsed(smaller));
    for (int thread = 0; thread < geometry.threads * geometry.cluster; thread += 7) {
      for (int v = 0; v < spread.size(Unit::value); ++v) {
        Place point = point_of(spread, extents.count, v, thread);
        point[axis] = 0;
        ASSERT_EQ(point, point_of(projected, extents.count, static_cast<int>(partner(v)), thread));
      }
    }
  });
}

TEST(Spread, ARowLiesWhereAnyMatrixOfItsWidthWantsIt) {
  for (const int cols : {1, 7, 64, 768, 5120}) {
    for (const int rows : {2, 5, 64}) {
      const Ints row{{1, cols}, 2};
      EXPECT_EQ(default_spread({{rows, cols}, 2}, 1, {}).projected(row),
                default_spread(row, 1, {}));
    }
  }
}

TEST(Spread, ARowOf5120WastesNoRegister) {
  EXPECT_EQ(default_spread({{5120}, 1}, 0, {}).size(Unit::value), 40);
}

TEST(Spread, MatrixResultsAreHeldInTheHardwaresFragments) {
  for (const auto& [m, n, threads] :
       {std::tuple{16, 8, 32}, {48, 24, 96}, {64, 32, 256}, {5, 7, 128}}) {
    check_covers(matrix_spread(m, n, {threads}), {{m, n}, 2}, {threads});
  }
  for (int thread = 0; thread < 128; ++thread) {
    for (int v = 0; v < 8; ++v) {
      const Place wgmma{thread / 32 * 16 + thread % 32 / 4 + v / 2 % 2 * 8,
                        v / 4 * 8 + thread % 4 * 2 + v % 2};
      ASSERT_EQ(point_of(matrix_spread(64, 16, {}), 2, v, thread), wgmma);
    }
  }
}

}  // namespace
