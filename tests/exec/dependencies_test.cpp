// Stages that touch the same memory keep their order, and others are free.

#include "exec/dependencies.hpp"

#include <gtest/gtest.h>

#include <bitset>
#include <random>

namespace tilery::test {
namespace {

using detail::Dependencies;
using Stages = std::vector<int>;

TEST(Dependencies, ReadersOfOneArrayRunSideBySide) {
  Dependencies list;
  EXPECT_EQ(list.add({{0, 8, true}}, false), Stages{});
  EXPECT_EQ(list.add({{0, 8, false}, {8, 16, true}}, false), Stages{0});
  EXPECT_EQ(list.add({{0, 8, false}, {16, 24, true}}, true), Stages{0});
  EXPECT_EQ(list.last(), (Stages{1, 2}));
  EXPECT_EQ(list.add({{32, 40, true}}, true), Stages{2});
  EXPECT_EQ(list.add({{7, 8, true}}, false), (Stages{2, 1}));
}

TEST(Dependencies, EachConflictIsOrderedHoweverFarApart) {
  constexpr int count = 600;
  std::minstd_rand random(1);
  Dependencies list;
  std::vector<Dependencies::Access> accesses;
  std::vector<std::bitset<count>> ancestors(count);
  for (int stage = 0; stage < count; ++stage) {
    const std::uintptr_t place = random() % 80;
    accesses.push_back({place, place + 1, random() % 2 == 0});
    for (const int other : list.add({accesses.back()}, false)) {
      ancestors[stage] |= std::bitset<count>(ancestors[other]).set(other);
    }
    for (int other = 0; other < stage; ++other) {
      if (accesses[other].begin == place && (accesses[other].writes || accesses[stage].writes)) {
        ASSERT_TRUE(ancestors[stage][other]) << stage << " overtakes " << other;
      }
    }
  }
}

}  // namespace
}  // namespace tilery::test
