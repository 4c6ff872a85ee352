// Which of a CPU kernel's arguments are taken for fresh outputs.

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <cstring>

#include <tilery/tensor.hpp>

#include "runtime/memory.hpp"

namespace tilery::detail {
namespace {

TEST(HugePages, AreAskedForOnlyUnderLargeDenseUntouchedTensors) {
  constexpr std::int64_t bytes = 8 << 20;
  void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(data, MAP_FAILED);
  const Tensor whole = Tensor::from_pointer(data, {bytes}, DType::uint8);
  EXPECT_FALSE(advise_huge_pages_if_fresh(whole.slice(0, 0, 1 << 20)));
  EXPECT_FALSE(advise_huge_pages_if_fresh(whole.slice(0, 0, bytes, 2)));
  EXPECT_TRUE(advise_huge_pages_if_fresh(whole));
  std::memset(data, 1, bytes);
  EXPECT_FALSE(advise_huge_pages_if_fresh(whole));
  munmap(data, bytes);
}

}  // namespace
}  // namespace tilery::detail
