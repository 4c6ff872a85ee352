// The code that docs/language.md shows.
#include "support/arrays.hpp"

namespace {

using namespace support;

TILERY_BACKEND_SUITE(Manual);

template <int Size>
struct Scale {
  float factor;

  TILERY_KERNEL void operator()(auto block, auto x, auto y) const {
    block.store(y, factor * block.load(x, ty::shape<Size>, block.id(0)), block.id(0));
  }
};

TEST(Manual, Launch) {
  constexpr int n = 3000;
  Array<float, 1> input({n}, noise(-9, 9));
  Array<float, 1> output({n});
  const float* x = input.data();
  float* y = output.data();
  Mirror::synchronise(true);
#if defined(__CUDACC__)
  cudaStream_t stream = nullptr;
  ty::launch(ty::cuda(stream, ty::threads<256>), ty::grid((n + 1023) / 1024), Scale<1024>{2},
             ty::view(x, n), ty::view(y, n));
#else
  ty::launch(ty::cpu, ty::grid((n + 1023) / 1024), Scale<1024>{2}, ty::view(x, n), ty::view(y, n));
#endif
  Mirror::synchronise(false);
  EXPECT_TRUE(output.holds([&](const At& at) { return 2 * input(at); }));
}

struct ColumnSums {
  TILERY_KERNEL void operator()(auto block, auto x, auto y) const {
    const auto tiles = ty::partition(x, ty::shape<8, 64>);
    auto total = block.full(tiles.shape(), 0.0F);
    for (int i = 0; i < tiles.count(0); ++i) {
      total += block.load(tiles, i, block.id(0), ty::outside(0));
    }
    block.store(y, ty::sum(total, ty::axis<0>), 0, block.id(0));
  }
};

TYPED_TEST(Manual, Loop) {
  Array<ty::half, 2> x({21, 70}, [](const At& at) { return at[1]; });
  Array<float, 2> y({1, 70});
  TypeParam::run(ty::grid(2), ColumnSums{}, x.view(), y.view());
  EXPECT_TRUE(y.holds([](const At& at) { return 21 * at[1]; }));
}

struct Recurrence {
  TILERY_KERNEL void operator()(auto block, auto decays, auto x, auto y) const {
    const auto a = block.load(decays, ty::shape<64>, 0);
    const auto b = block.load(x, ty::shape<64>, 0);
    // h[i] = a[i] * h[i - 1] + b[i]
    using Step = ty::Tuple<float, float>;
    const auto chain = [](Step earlier, Step later) {
      const auto [a0, b0] = earlier;
      const auto [a1, b1] = later;
      return Step{a0 * a1, b0 * a1 + b1};
    };
    const auto [decay, h] = ty::scan(ty::make_tuple(a, b), ty::axis<0>, Step{1.0F, 0.0F}, chain);
    block.store(y, h, 0);
  }
};

TYPED_TEST(Manual, Scan) {
  Array<float, 1> a({20}, constant(0.5));
  Array<float, 1> b({20}, constant(1));
  Array<float, 1> h({20});
  TypeParam::run(ty::grid(1), Recurrence{}, a.view(), b.view(), h.view());
  EXPECT_TRUE(h.holds([](const At& at) { return 2 - std::exp2(-at[0]); }));
}

}  // namespace
