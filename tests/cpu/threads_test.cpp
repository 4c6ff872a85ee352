// The sharing of work among threads.

#include "cpu/threads.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <thread>
#include <vector>

namespace tilery::test {
namespace {

using detail::evaluator::Ranges;

TEST(Ranges, GiveEachUnitToOneThreadHoweverManyCome) {
  for (const int count : {1, 7, 65, 10007}) {
    for (const auto& [planned, come] : {std::pair{3, 1}, {4, 4}, {70, 70}}) {
      Ranges ranges(count, planned);
      std::vector<std::atomic<int>> visits(count);
      const auto visit = [&](int64 begin, int64 end) {
        for (int64 i = begin; i < end; ++i) ++visits.at(i);
      };
      std::vector<std::jthread> threads(come);
      for (int i = 0; i < come; ++i) threads[i] = std::jthread([&, i] { ranges.work(i, visit); });
      threads.clear();
      EXPECT_EQ(std::ranges::count_if(visits, [](const auto& n) { return n == 1; }), count);
    }
  }
}

TEST(Ranges, AThreadStartsOnItsOwn) {
  std::vector<int64> starts;
  Ranges(8, 4).work(2, [&](int64 begin, int64 /*end*/) { starts.push_back(begin); });
  EXPECT_EQ(starts, (std::vector<int64>{4, 5, 6, 7, 0, 1, 2, 3}));
}

}  // namespace
}  // namespace tilery::test
