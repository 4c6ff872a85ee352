// A tile has one value for all its readers: no product is contracted with a later sum.
#include "support/backends.hpp"

namespace {

using namespace support;

TILERY_BACKEND_SUITE(Fence);

constexpr int cases = 9;

/// Every stored value is a product less its own rounded value. Contracted, it would be the
/// product's rounding error. The scales are equal, but come apart so that no compiler knows it.
template <int Size, class T>
struct ProductLessItself {
  TILERY_KERNEL void operator()(auto block, auto in, auto out, T scale, T same) const {
    const auto x = block.load(in, ty::shape<Size>, 0, ty::outside(1));
    const auto peak = ty::max(x * same);
    const auto scaled = [=](T value) { return value * scale; };
    const auto less = [](T a, T b) { return a - b; };
    int row = 0;
    const auto put = [&](const auto& zeros) { block.store(out, zeros, row++, 0); };
    const auto y = x * scale;
    put(y - ty::max(y));
    put(x * scale - peak);
    put(ty::map(scaled, x) - peak);
    put(ty::map(less, x * scale, peak));
    put(ty::map(less, ty::map(scaled, x), peak));
    const auto [first, second] = ty::map([=](T v) { return ty::make_tuple(v * scale, v); }, x);
    put(ty::map(less, first, peak));
    put(ty::map(less, ty::gelu(x * scale), ty::max(ty::gelu(x * same))));
    put(ty::broadcast(peak - block.read(in, 0) * scale, ty::shape<Size>));
    const auto pair = ty::concatenate(ty::max(x) * scale, -peak, ty::axis<0>);
    put(ty::broadcast(ty::sum(pair), ty::shape<Size>));
  }
};

template <class Backend, int Size, class T>
void expect_zeros() {
  Buffer<T> x(Size, 1.0 / 3);
  Buffer<T> out(cases * Size, 9);
  const auto scale = static_cast<T>(0.7);
  ASSERT_NE(std::fma(x[0], scale, -(x[0] * scale)), 0);
  Backend::template run<32>(ty::grid(1), ProductLessItself<Size, T>{}, ty::view(x.data(), Size),
                            ty::view(out.data(), cases, Size), scale, scale);
  for (int row = 0; row < cases; ++row) EXPECT_EQ(out[row * Size], 0) << "case " << row;
}

TYPED_TEST(Fence, AProductIsRoundedBeforeAnythingReadsIt) {
  expect_zeros<TypeParam, 8, float>();
  expect_zeros<TypeParam, 1, double>();
}

}  // namespace
