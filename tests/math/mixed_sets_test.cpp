// Files that are compiled for different instruction sets, in one program. This one is built twice.

#include <gtest/gtest.h>

#include <tilery/tile/cpu/simd_matmul.hpp>

using Matmul = decltype(&tilery::detail::simd::matmul<float>);
Matmul baseline_matmul();

#if defined(TILERY_BASELINE_HALF)
Matmul baseline_matmul() { return &tilery::detail::simd::matmul<float>; }
#else
TEST(MixedSets, EachKeepsItsOwnLoops) {
  EXPECT_NE(baseline_matmul(), &tilery::detail::simd::matmul<float>);
}
#endif
