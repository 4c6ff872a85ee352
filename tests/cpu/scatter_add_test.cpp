// The CPU's scatter-add against the oracle.

#include "cpu/every_set.hpp"
#include "support/scatter_examples.hpp"

namespace tilery::test {
namespace {

TEST(CpuScatterAdd, MatchesTheOracle) {
  EXPECT_EQ(check_family(examples::scatter_adds), Names{"scatter add"});
}

TEST(CpuScatterAdd, HasTheSameBitsOnAnyThreads) {
  expect_same_bits_on_any_threads(examples::scatter_add({40, 300, 300}));
}

}  // namespace
}  // namespace tilery::test
