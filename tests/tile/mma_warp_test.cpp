// mma.sync and multiply-adds on staged tiles: each type, each way round, and from an accumulator.
#include "products.hpp"

namespace {

using namespace support;
using ty::float8_e4m3fn;
using ty::float8_e5m2;

TILERY_BACKEND_SUITE(MmaWarp);

TYPED_TEST(MmaWarp, ThreeBlocksAWarpWithBothAcross) {
  check_product<TypeParam, ty::half, 32, 192, 16, Turned<Piped>, Piped, 512>();
}
TYPED_TEST(MmaWarp, E4m3) {
  check_product<TypeParam, float8_e4m3fn, 32, 48, 32, Piped, Turned<Piped>>();
}
TYPED_TEST(MmaWarp, E5m2RightAcross) {
  check_product<TypeParam, float8_e5m2, 16, 32, 32, Piped, Piped>();
}
TYPED_TEST(MmaWarp, Double) {
  check_product<TypeParam, double, 32, 16, 32, Piped, Turned<Piped>>();
}
TYPED_TEST(MmaWarp, FloatBothAcross) {
  check_product<TypeParam, float, 64, 16, 16, Turned<Piped>, Piped>();
}

template <class Backend>
constexpr bool is_cpu = false;
#if !defined(__CUDACC__)
template <>
constexpr bool is_cpu<Cpu> = true;
#endif

/// a times b transposed, and that times b again.
template <class... Option>
struct Twice {
  TILERY_KERNEL void operator()(auto block, auto a, auto b, auto once, auto twice) const {
    const auto right = block.load(b, 0, 0);
    const auto first = ty::mma(block.load(a, 0, 0), ty::transpose(right), Option{}...);
    block.store(once, first, 0, 0);
    using T = typename decltype(a)::value_type;
    block.store(twice, ty::mma(ty::cast<T>(first), right, Option{}...), 0, 0);
  }
};

/// With b the identity, both results are `a` as the products see it.
template <class Backend, class T, class... Option>
void check_operand(const Values& given, const Values& seen) {
  Array<T, 2> a({127, 32}, given);
  Array<T, 2> b({32, 32}, [](const At& at) { return at[0] == at[1]; });
  Array<float, 2> once({127, 32});
  Array<float, 2> twice({127, 32});
  Backend::template run<128>(
      ty::grid(1), Twice<Option...>{}, ty::pipelined(ty::partition(a.view(), ty::shape<128, 32>)),
      ty::pipelined(ty::partition(b.view(), ty::shape<32, 32>)), once.view(), twice.view());
  EXPECT_TRUE(once.holds(seen));
  EXPECT_TRUE(twice.holds(seen));
}

TYPED_TEST(MmaWarp, Tf32RoundsToNearestOnAGpu) {
  const Values even = [odd = noise(0, 1000)](const At& at) { return 2050 + 2 * odd(at); };
  const Values given = [&](const At& at) { return even(at) + (at[1] % 2 == 0 ? 0.75 : -0.75); };
  check_operand<TypeParam, float, std::remove_cv_t<decltype(ty::tf32)>>(
      given, is_cpu<TypeParam> ? given : even);
}

TYPED_TEST(MmaWarp, EveryE4m3IsWidenedExactly) {
  const auto code = [](int64 bits) {
    return ty::detail::convert<double>(ty::detail::from_code<float8_e4m3fn>(bits));
  };
  // A NaN spreads along its row, so the two have rows of their own.
  const Values given = [&](const At& at) {
    if (at[0] < 2) return code(0x7f + 0x80 * at[0]);
    const int64 bits = (33 * at[0] + at[1]) % 256;
    return code(bits % 128 == 0x7f ? 0 : bits);
  };
  check_operand<TypeParam, float8_e4m3fn>(given, given);
}

}  // namespace
