// The library's products with functors of a user's own, on the checked CPU and on a GPU.
#include "tile/products.hpp"
#include "kernels/targets.hpp"

#include <algorithm>

#include <tilery/kernels/convolution.hpp>
#include <tilery/kernels/float32_matmul.hpp>
#include <tilery/kernels/fp8_matmul.hpp>
#include <tilery/kernels/grouped_matmul.hpp>
#include <tilery/kernels/quantized_matmul.hpp>

namespace {

using namespace support;
using namespace ty::kernels;
using ty::bfloat16;

template <class Backend>
struct Products : testing::Test {};
TYPED_TEST_SUITE(Products, Targets);

const Values left = noise(-4, 4);
const Values right = noise(-4, 4, 1);

struct BiasAndRelu {
  TILERY_KERNEL void operator()(auto block, auto product, auto job, auto bias, auto c) const {
    const auto sum = product + ty::kernels::load_beside<false, true>(block, product, job, bias);
    block.store(c, ty::maximum(sum, 0), job.row, job.column);
  }
};

TYPED_TEST(Products, TakeAnEpilogue) {
  Operand<bfloat16, Piped> a(150, 136, left, true);
  Operand<bfloat16, Turned<Piped>> b(136, 70, right, true);
  Array<float, 2> biases({1, 70}, left);
  Array<float, 2> result({150, 70});
  const auto a_tiles = a.tiles<64, 64>();
  const auto b_tiles = b.tiles<64, 32>();
  namespace lib = ty::kernels;
  const auto order = lib::tile_order(a_tiles.count(0), b_tiles.count(0), a_tiles.count(1));
  const lib::Matmul kernel{lib::Scheduler<>{order}, lib::KMajor<>{}, lib::KMajor<>{},
                           lib::Accumulate<>{}, BiasAndRelu{}};
  TypeParam::run(ty::grid(2), kernel, a_tiles, b_tiles, biases.view(), result.view());
  const Values product = product_of(150, 70, 136, left, right);
  EXPECT_TRUE(
      result.holds([&](const At& at) { return std::max(product(at) + left({0, at[1]}), 0.0); }));
}

TYPED_TEST(Products, ConvolveAnImage) {
  Array<bfloat16, 4> image({2, 5, 7, 16}, left);
  Operand<bfloat16, Piped> filters(3 * 2 * 16, 16, right, true);
  Array<float, 2> c({2 * 3 * 6, 16});
  const auto windows =
      windows_of(2, 5 * 7 * 16, {5, 7 * 16, 3, 3, 2, 1, 1}, {7, 16, 6, 2, 1, 0, 1}, 16, 1);
  const Matmul kernel{Scheduler<>{tile_order(1, 1, 3)}, ImageWindows{}, MMajor<>{}, Accumulate<>{},
                      Store<>{}};
  TypeParam::run(ty::grid(1), kernel,
                 ty::pipelined(ty::partition(ty::view(image.data(), windows), ty::shape<64, 32>)),
                 filters.tiles<32, 16>(), c.view());
  const auto pixel = [&](const At& at) {
    const int64 y = at[0] / 6 % 3 * 2 - 1 + at[1] / 32;
    return y < 0 || y >= 5 ? 0 : left({at[0] / 18, y, at[0] % 6 + at[1] / 16 % 2, at[1] % 16});
  };
  EXPECT_TRUE(c.holds(product_of(36, 16, 96, pixel, right)));
}

/// What is left of a float for a plane of it.
Values planes_of(const Values& floats) {
  return [=](const At& at) {
    auto rest = static_cast<float>(floats({at[1], at[2]})) * plane_scale;
    for (int plane = 0; plane < at[0]; ++plane)
      rest -= ty::detail::convert<float>(ty::detail::convert<bfloat16>(rest));
    return rest;
  };
}

TYPED_TEST(Products, OfSplitFloatsAreExactAndKeepInfinities) {
  const Values fine = [](const At& at) {
    return at == At{70, 3} ? infinity : noise(-(1 << 19), 1 << 19)(at) * 0x1p-149;
  };
  const Values signs = [](const At& at) { return at[1] % 5 == 3 ? 2 * noise(0, 1)(at) - 1 : 0; };
  Array<float, 2> a({100, 72}, fine);
  Array<float, 2> b({16, 72}, signs);
  Array<bfloat16, 3> a_planes({3, 100, 72}, planes_of(fine));
  Array<bfloat16, 3> b_planes({3, 16, 72}, planes_of(signs));
  Array<float, 2> c({100, 16});
  const SplitFloat loop{KMajor<>{}, ty::partition(a.view(), ty::shape<64, 4>), KMajor<>{},
                        ty::partition(b.view(), ty::shape<16, 4>)};
  TypeParam::run(ty::grid(1),
                 Matmul{Scheduler<>{tile_order(2, 1, 3)}, KMajor<>{}, KMajor<>{}, loop, Store<>{}},
                 ty::pipelined(ty::partition(a_planes.view(), ty::shape<64, 32>)),
                 ty::pipelined(ty::partition(b_planes.view(), ty::shape<16, 32>)), c.view());
  EXPECT_TRUE(
      c.holds(product_of(100, 16, 72, fine, [&](const At& at) { return signs({at[1], at[0]}); })));
}

TYPED_TEST(Products, OfFp8HaveScalesForBlocks) {
  const Values scale = noise(1, 3, 2);
  Operand<ty::float8_e4m3fn, Piped> a(60, 300, left, true);
  Operand<ty::float8_e4m3fn, Turned<Piped>> b(300, 40, right, true);
  Array<float, 2> down({60, 3}, scale);
  Array<float, 2> across({2, 3}, scale);
  Array<float, 2> c({60, 40});
  using Scales = decltype(down.view());
  const Promote loop{LineScales<false, Scales>{down.view()}, BlockScales<2, Scales>{across.view()}};
  TypeParam::run(ty::grid(2),
                 Matmul{Scheduler<>{tile_order(1, 3, 3)}, KMajor<>{}, KMajor<>{}, loop, Store<>{}},
                 a.tiles<64, 128>(), b.tiles<128, 16>(), c.view());
  EXPECT_TRUE(c.holds(product_of(
      60, 40, 300, [&](const At& at) { return left(at) * scale({at[0], at[1] / 128}); },
      [&](const At& at) { return right(at) * scale({at[1] / 32, at[0] / 128}); })));
}

template <class Backend, class Code, int Packing>
void check_weights(const Values& codes, const Values& decoded, const auto& zeros) {
  const Values scale = noise(-2, 2, 2);
  Operand<Code, Piped> weights(70, 256 / Packing, codes, true);
  Operand<bfloat16, Turned<Piped>> x(256, 5, right, true);
  Array<bfloat16, 2> scales({70, 2}, scale);
  Array<float, 2> c({70, 5});
  const Dequantize loop{ty::FastDivisor(2), scales.view(), zeros};
  Backend::run(ty::grid(1),
               Matmul{Scheduler<>{tile_order(2, 1, 4)}, KMajor<>{}, KMajor<>{}, loop, Store<>{}},
               weights.template tiles<64, 64 / Packing>(), x.tiles<64, 8>(), c.view());
  const auto weight = [&](const At& at) { return decoded(at) * scale({at[0], at[1] / 128}); };
  EXPECT_TRUE(c.holds(product_of(70, 5, 256, weight, right)));
}

TYPED_TEST(Products, DecodeTheirWeights) {
  const Values bytes = noise(0, 255);
  const Values zero = noise(0, 15, 3);
  Array<ty::uint8, 2> zeros({70, 2}, zero);
  const auto nibble = [&](const At& at) {
    return (static_cast<int>(bytes({at[0], at[1] / 2})) >> at[1] % 2 * 4 & 15) -
           zero({at[0], at[1] / 128});
  };
  check_weights<TypeParam, ty::uint8, 2>(bytes, nibble, zeros.view());
  check_weights<TypeParam, ty::int8, 1>(noise(-128, 127), noise(-128, 127), Symmetric{});
}

TYPED_TEST(Products, DecodeTwoGroupsInAStep) {
  const Values bytes = noise(0, 255);
  const Values scale = noise(1, 4, 5);
  Operand<ty::uint8, Piped> weights(70, 192, bytes, true);
  Operand<bfloat16, Turned<Piped>> x(384, 5, right, true);
  Array<bfloat16, 2> scales({70, 3}, scale);
  Array<float, 2> c({70, 5});
  const Dequantize<decltype(scales.view()), Symmetric, true> loop{{}, scales.view(), {}};
  TypeParam::run(ty::grid(1),
                 Matmul{Scheduler<>{tile_order(2, 1, 2)}, KMajor<>{}, KMajor<>{}, loop, Store<>{}},
                 weights.tiles<64, 128>(), x.tiles<256, 8>(), c.view());
  const auto weight = [&](const At& at) {
    const int nibble = static_cast<int>(bytes({at[0], at[1] / 2})) >> at[1] % 2 * 4 & 15;
    return (nibble - 8) * scale({at[0], at[1] / 128});
  };
  EXPECT_TRUE(c.holds(product_of(70, 5, 384, weight, right)));
}

constexpr std::array ends = {3, 3, 80, 90};

int64 group_of(int64 index) { return std::ranges::upper_bound(ends, index) - ends.begin(); }

struct StoreInGroup {
  TILERY_KERNEL void operator()(auto block, auto product, auto job, auto c) const {
    block.store(ty::slice(c, ty::axis<0>, job.begin, job.end), product, job.row, job.column);
  }
};

TYPED_TEST(Products, CutTheirRowsIntoGroups) {
  Array<int, 1> given({4}, [](const At& at) { return ends.at(at[0]); });
  Operand<bfloat16, Piped> x(100, 40, left, true);
  Array<bfloat16, 3> weights({4, 24, 40}, right);
  Array<float, 2> c({100, 24});
  const GroupsOfRows<64, decltype(given.view())> order{given.view(), 100, 2, 2};
  TypeParam::run(
      ty::grid(3), Matmul{order, RowsOfGroup{}, KMajor<0>{}, Accumulate<>{}, StoreInGroup{}},
      x.tiles<64, 32>(), ty::pipelined(ty::partition(weights.view(), ty::shape<16, 32>)), c.view());
  EXPECT_TRUE(c.holds([&](const At& at) {
    double sum = 0;
    for (int k = 0; k < 40 && at[0] < 90; ++k)
      sum += left({at[0], k}) * right({group_of(at[0]), at[1], k});
    return sum;
  }));
}

TYPED_TEST(Products, CutTheirKIntoGroups) {
  Array<int, 1> given({4}, [](const At& at) { return ends.at(at[0]); });
  Array<bfloat16, 2> a({100, 56}, left);
  Array<bfloat16, 2> b({100, 24}, right);
  Array<float, 3> c({4, 56, 24});
  const GroupsOfSteps<32, decltype(given.view())> order{
      given.view(), 100, {tile_order(1, 2, 1, 4)}};
  TypeParam::run(ty::grid(3),
                 Matmul{order, StepsOfGroup{}, StepsOfGroup{}, Accumulate<>{}, Store<0>{}},
                 ty::pipelined_gather(ty::partition(a.view(), ty::shape<32, 64>)),
                 ty::pipelined_gather(ty::partition(b.view(), ty::shape<32, 16>)), c.view());
  EXPECT_TRUE(c.holds([&](const At& at) {
    double sum = 0;
    for (int k = 0; k < 100; ++k)
      sum += group_of(k) == at[0] ? left({k, at[1]}) * right({k, at[2]}) : 0;
    return sum;
  }));
}

}  // namespace
