// Overlap, against listing every element.
#include "plan/aliasing.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <random>
#include <set>

namespace tilery::detail {
namespace {

std::multiset<const std::byte*> bytes_of(const Tensor& x) {
  std::multiset<const std::byte*> bytes;
  const int size = size_of(x.dtype());
  for (std::int64_t i = 0; i < x.bytes(); ++i) {
    const std::int64_t element = i / size;
    const std::int64_t offset =
        (element / x.shape(1) * x.stride(0)) + (element % x.shape(1) * x.stride(1));
    bytes.insert(static_cast<const std::byte*>(x.data()) + (offset * size) + (i % size));
  }
  return bytes;
}

TEST(Aliasing, IsExactOnSmallViews) {
  static const std::array<std::int32_t, 400> memory = {};
  std::mt19937 random(1);
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  const auto view = [&] {
    return Tensor::from_pointer(&memory[190 + below(20)], {below(5), below(5)},
                                {below(19) - 9, below(19) - 9},
                                below(2) == 0 ? DType::int32 : DType::int16);
  };
  for (int trial = 0; trial < 5000; ++trial) {
    const Tensor a = view();
    const Tensor b = view();
    const auto own = bytes_of(a);
    const bool shared =
        std::ranges::any_of(bytes_of(b), [&](auto* byte) { return own.contains(byte); });
    ASSERT_EQ(aliases(a, b), shared) << trial;
    ASSERT_EQ(aliases_itself(a.shape(), a.strides()), std::ranges::adjacent_find(own) != own.end())
        << trial;
  }
}

TEST(Aliasing, SeesThroughLargeInterleavedViews) {
  const Tensor whole = Tensor::empty({40'000, 64}, DType::uint8);
  EXPECT_FALSE(aliases(whole.slice(1, 0, 32), whole.slice(1, 32, 64)));
  EXPECT_FALSE(aliases_itself({1 << 20, 1 << 20, 3}, {1, 1 << 22, 1 << 20}));
}

}  // namespace
}  // namespace tilery::detail
