// mma of tiles in registers, for every operand type.
#include "products.hpp"

namespace {

using namespace support;
using ty::bfloat16;

TILERY_BACKEND_SUITE(Mma);

TYPED_TEST(Mma, Bfloat16) { check_product<TypeParam, bfloat16, 64, 32, 32, Plain, Plain>(); }
TYPED_TEST(Mma, HalfTurnedOn96Threads) {
  check_product<TypeParam, ty::half, 48, 24, 16, Turned<Plain>, Turned<Plain>, 96>();
}
TYPED_TEST(Mma, HalfWithOddK) {
  check_product<TypeParam, ty::half, 16, 16, 10, Plain, Plain, 256>();
}
TYPED_TEST(Mma, FloatOfOddShape) { check_product<TypeParam, float, 5, 7, 3, Plain, Plain, 32>(); }
TYPED_TEST(Mma, FloatAcrossACluster) {
  check_product<TypeParam, float, 16, 32, 8, Plain, Turned<Plain>, 32, 2>();
}
TYPED_TEST(Mma, DoubleInRounds) {
  check_product<TypeParam, double, 16, 8, 160, Plain, Plain, 256>();
}
TYPED_TEST(Mma, E4m3) {
  check_product<TypeParam, ty::float8_e4m3fn, 16, 8, 32, Plain, Turned<Plain>>();
}
TYPED_TEST(Mma, E5m2) { check_product<TypeParam, ty::float8_e5m2, 8, 8, 8, Plain, Plain>(); }
TYPED_TEST(Mma, Int8) { check_product<TypeParam, ty::int8, 16, 16, 32, Plain, Plain>(); }
TYPED_TEST(Mma, Uint8) { check_product<TypeParam, ty::uint8, 4, 12, 6, Plain, Plain>(); }
TYPED_TEST(Mma, Int32) { check_product<TypeParam, int, 8, 8, 4, Turned<Plain>, Plain>(); }

TYPED_TEST(Mma, Float32IsNotRoundedToTf32) {
  Array<float, 2> a({5, 3}, constant(2049.25));
  Array<float, 2> b({3, 3}, [](const At& at) { return at[0] == at[1]; });
  Array<float, 2> c({5, 3});
  TypeParam::template run<32>(ty::grid(1), Product<5, 7, Plain, Plain>{},
                              ty::partition(a.view(), ty::shape<5, 3>),
                              ty::partition(b.view(), ty::shape<3, 7>), c.view(), 1);
  EXPECT_TRUE(c.holds(constant(2049.25)));
}

}  // namespace
