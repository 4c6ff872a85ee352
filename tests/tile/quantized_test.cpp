// 8-bit operands on the tensor cores, and elements of 4 bits.
#include "products.hpp"

namespace {

using namespace support;

TILERY_BACKEND_SUITE(Quantized);

TYPED_TEST(Quantized, IntegersAlongK) {
  check_product<TypeParam, ty::int8, 64, 32, 64, Piped, Turned<Piped>>();
  check_product<TypeParam, ty::uint8, 64, 8, 32, Piped, Turned<Piped>>();
}
TYPED_TEST(Quantized, IntegersFromRegisters) {
  check_product<TypeParam, ty::int8, 32, 24, 64, Plain, Plain, 64>();
  check_product<TypeParam, ty::int8, 128, 16, 64, Plain, Turned<Piped>, 128>();
}

/// The left operand lies as an accumulator does, and the sums need more bits than a float has.
struct Extremes {
  TILERY_KERNEL void operator()(auto block, auto a, auto b, auto c) const {
    auto total = block.template accumulator<int>(ty::shape<64, 32>) + (1 << 30);
    total =
        ty::mma(block.load(a, ty::like(total), 0, 0), ty::transpose(block.load(b, 0, 0)), total);
    block.store(c, total, 0, 0);
  }
};

TYPED_TEST(Quantized, IntegerSumsAreExact) {
  const Values left = noise(-128, 127);
  const Values right = noise(-128, 127, 1);
  Operand<ty::int8, Piped> a(64, 32, left, true);
  Operand<ty::int8, Turned<Piped>> b(32, 32, right, true);
  Array<int, 2> c({64, 32});
  TypeParam::run(ty::grid(1), Extremes{}, a.template tiles<64, 32>(), b.template tiles<32, 32>(),
                 c.view());
  const Values product = product_of(64, 32, 32, left, right);
  EXPECT_TRUE(c.holds([&](const At& at) { return product(at) + (1 << 30); }));
}

/// Step k has the scale k + 1.
struct BlockScaled {
  TILERY_KERNEL void operator()(auto block, auto a, auto b, auto c) const {
    auto total = block.accumulator(ty::shape<64, 16>);
    for (int k = 0; k < a.count(1); ++k) {
      const auto part = ty::mma(block.load(a, 0, k), ty::transpose(block.load(b, 0, k)),
                                ty::from_zero, ty::fast_fp8);
      total = ty::fma(part, k + 1, total);
    }
    block.store(c, total, 0, 0);
  }
};

template <class Backend, class T>
void check_block_scaled() {
  const Values left = noise(-4, 4);
  const Values right = noise(-4, 4, 1);
  Operand<T, Piped> a(60, 300, left, true);
  Operand<T, Turned<Piped>> b(300, 13, right, true);
  Array<float, 2> c({60, 13});
  Backend::run(ty::grid(1), BlockScaled{}, a.template tiles<64, 128>(), b.template tiles<128, 16>(),
               c.view());
  const auto scaled = [&](const At& at) { return left(at) * static_cast<int>(at[1] / 128 + 1); };
  EXPECT_TRUE(c.holds(product_of(60, 13, 300, scaled, right)));
}

TYPED_TEST(Quantized, Fp8WithBlockScales) {
  check_block_scaled<TypeParam, ty::float8_e4m3fn>();
  check_block_scaled<TypeParam, ty::float8_e5m2>();
}

template <class T>
struct Unpack {
  TILERY_KERNEL void operator()(auto block, auto bytes, auto y, int zero) const {
    block.store(y, ty::unpack_int4<T>(block.load(bytes, 0, 0), zero), 0, 0);
  }
};

template <class Backend, class T, class Byte, class Form, int Rows, int Bytes>
void check_unpack(int zero) {
  constexpr int low = ty::lowest<Byte>();
  const Values bytes = noise(low, low + 255);
  Operand<Byte, Form> x(Rows - 3, Bytes - 5, bytes, true);
  Array<float, 2> y({Rows, 2 * Bytes});
  Backend::template run<128>(ty::grid(1), Unpack<T>{}, x.template tiles<Rows, Bytes>(), y.view(),
                             zero);
  EXPECT_TRUE(y.holds([&](const At& at) -> double {
    if (at[0] >= Rows - 3 || at[1] / 2 >= Bytes - 5) return untouched;
    const int nibble = static_cast<int>(bytes({at[0], at[1] / 2})) >> at[1] % 2 * 4 & 15;
    return nibble - (low < 0 && nibble > 7 ? 16 : 0) - zero;
  }));
}

/// Each step takes a row of scales from a pipeline, as a column.
template <class T>
struct Dequantize {
  TILERY_KERNEL void operator()(auto block, auto bytes, auto scales, auto y) const {
    const auto row = ty::like(ty::transpose(block.accumulator(ty::shape<64, 8>)), ty::shape<1, 64>);
    for (int k = 0; k < bytes.count(1); ++k) {
      const auto column = ty::transpose(block.load(scales, row, k, 0, ty::outside(3)));
      block.store(y, ty::unpack_int4<T>(block.load(bytes, 0, k), 8, column), 0, k);
    }
  }
};

template <class Backend, class T>
void check_dequantize(bool aligned) {
  const Values bytes = noise(0, 255);
  const Values scales = noise(-200, 200, 1);
  Operand<ty::uint8, Piped> x(61, 160, bytes, true);
  Operand<T, Piped> s(5, 50, scales, aligned);
  Array<float, 2> y({61, 320});
  Backend::run(ty::grid(1), Dequantize<T>{}, x.template tiles<64, 32>(), s.template tiles<1, 64>(),
               y.view());
  EXPECT_TRUE(y.holds([&](const At& at) {
    const int nibble = static_cast<int>(bytes({at[0], at[1] / 2})) >> at[1] % 2 * 4 & 15;
    const double scale = at[0] < 50 ? scales({at[1] / 64, at[0]}) : 3;
    return ty::detail::convert<double>(ty::detail::convert<T>((nibble - 8) * scale));
  }));
}

TYPED_TEST(Quantized, ScalesWhatItUnpacks) {
  check_dequantize<TypeParam, ty::bfloat16>(true);
  check_dequantize<TypeParam, ty::half>(false);
  check_dequantize<TypeParam, float>(true);
}

TYPED_TEST(Quantized, TakesATileOfFewerThanEightRows) {
  check_product<TypeParam, float, 4, 64, 2 * 32, Piped, Plain>();
  check_product<TypeParam, float, 8, 96, 2, Plain, Piped>();
}

TYPED_TEST(Quantized, UnpacksTheLowNibbleFirst) {
  check_unpack<TypeParam, ty::bfloat16, ty::uint8, Piped, 128, 32>(8);
  check_unpack<TypeParam, ty::half, ty::int8, Piped, 16, 64>(15);
  check_unpack<TypeParam, ty::int8, ty::int8, Plain, 5, 24>(0);
  check_unpack<TypeParam, float, ty::uint8, Piped, 8, 32>(3);
}

}  // namespace
