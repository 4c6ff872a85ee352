// A CPU kernel's tiles do not depend on the size of the stack of the thread that runs it.
#include <pthread.h>

#include "support/arrays.hpp"
#include "support/errors.hpp"

namespace {

using namespace support;

constexpr int most_floats = (1 << 20) / sizeof(float);

/// It has a dozen tiles of the largest size, which is more than any default stack holds.
struct Normalize {
  void operator()(auto block, auto x) const {
    const auto row = block.load(x, ty::shape<1, most_floats>, block.id(0), 0);
    const auto centred = row - ty::sum(row, ty::axis<1>) / x.extent(1);
    const auto variance = ty::sum(centred * centred, ty::axis<1>) / x.extent(1);
    const auto ones = ty::full_like(row, 1.0F);
    const auto result = centred * ty::rsqrt(variance) * ones + (ones - ones);
    block.store(x, ty::maximum(result, -2 * ones), block.id(0), 0);
  }
};

void* normalize_rows(void* /*unused*/) {
  for (const ty::CpuTarget target : {ty::cpu, ty::cpu.checked()}) {
    Array<float, 2> x({3, 64}, [](const At& at) { return at[0] + 4 * (at[1] % 2); });
    ty::launch(target, ty::grid(3), Normalize{}, x.view());
    EXPECT_TRUE(x.holds([](const At& at) { return at[1] % 2 == 0 ? -1 : 1; }));
  }
  return nullptr;
}

TEST(KernelStack, HoldsTheLargestTilesOnAThreadWithASmallStack) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  ASSERT_EQ(pthread_attr_setstacksize(&attributes, 256 << 10), 0);
  pthread_t thread{};
  ASSERT_EQ(pthread_create(&thread, &attributes, normalize_rows, nullptr), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

TEST(KernelStack, ServesANestedLaunchAndOutlastsAnException) {
  const auto nested = [](auto /*block*/, bool fails) {
    normalize_rows(nullptr);
    TILERY_ASSERT(!fails);
  };
  EXPECT_TRUE(ty::test::throws([&] { ty::launch(ty::cpu, ty::grid(2), nested, true); }, "!fails"));
  ty::launch(ty::cpu, ty::grid(2), nested, false);
}

}  // namespace
