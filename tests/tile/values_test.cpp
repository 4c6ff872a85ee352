// Elementwise operations: operators and their types, casts, select and map.
#include "windows.hpp"

namespace {

using namespace support;
using ty::bfloat16;
using ty::half;
using ty::int8;
using ty::uint8;

TILERY_BACKEND_SUITE(Elementwise);

template <class T, class X>
constexpr bool holds_type = std::is_same_v<typename X::value_type, T>;

#define TILERY_TEST_OPERATORS(row)                                                               \
  row(a + b) row(a - 3) row(2 * b) row(a / b) row(a % b) row(a& b) row(a | b) row(a ^ b) row(~a) \
      row(-a) row(!a) row((a & 15) << (b & 7)) row(a >> (b & 7)) row(a == b) row(a != b)         \
          row(a < b) row(a <= 0) row(1 > b) row(a >= b) row(a&& b > 0) row(a || b > 0)

struct Operators {
  TILERY_KERNEL void operator()(auto block, auto x, auto y) const {
    const auto a = block.load(x, ty::shape<50>, 0, 0);
    const auto b = block.load(x, ty::shape<50>, 1, 0);
    int row = 0;
#define TILERY_TEST_STORE(expression) block.store(y, expression, row++, 0);
    TILERY_TEST_OPERATORS(TILERY_TEST_STORE)
  }
};

TYPED_TEST(Elementwise, OperatorsAreThoseOfCpp) {
  // The divisor is odd where it is valid, and zero beyond.
  Array<int, 2> x({2, 47}, [](const At& at) { return static_cast<int>(noise(-6, 6)(at)) | at[0]; });
  Array<int, 2> y({21, 47});
  TypeParam::template run<32>(ty::grid(1), Operators{}, x.view(), y.view());
  EXPECT_TRUE(y.holds([&](const At& at) {
    const auto a = static_cast<int>(x({0, at[1]}));
    const auto b = static_cast<int>(x({1, at[1]}));
#define TILERY_TEST_LIST(expression) static_cast<int>(expression),
    return std::array{TILERY_TEST_OPERATORS(TILERY_TEST_LIST)}[at[0]];
  }));
}

/// Each result is one element, and `expected` says why.
struct Rules {
  TILERY_KERNEL void operator()(auto block, auto y) const {
    const auto tile = [&](auto value) { return block.full(ty::shape<1>, value); };
    int at = 0;
    const auto put = [&](const auto& result) { block.store(y, result, at++); };
    put(tile(int8{100}) + tile(int8{100}));
    put(tile(uint8{200}) > -1);
    put((tile(-2) < std::size_t{1}) + 2 * (-1 < tile(ty::uint64{5})) +
        4 * (tile(int64{7}) < ~ty::uint64{0}) + 8 * (tile(-1) == ~ty::uint64{0}) +
        16 * (tile(3) >= std::size_t{3}));
    put(tile(-6) / std::size_t{2});
    put(ty::clamp(tile(uint8{100}), -5, 300) - ty::minimum(tile(uint8{1}), 256));
    put(ty::select(tile(false), int8{1}, 1000));
    put(tile(7) / 0 + tile(7) % 0);
    put(tile(-0x7fffffff - 1) / -1);
    put(tile(1) + (int64{1} << 40));
    put(tile(3) * 0.5);
    put(tile(true) + tile(true));
    put(tile(bfloat16(256)) + 1);
    put(ty::cast<float>(ty::cast<bfloat16>(tile(1.001F))));
    put(ty::cast<int8>(tile(300.0F)));
    put(ty::cast<int8>(tile(300)));
    put(ty::cast<unsigned>(tile(-2.5)));
    put(ty::cast<int>(tile(0.0F) / 0));
    put(ty::cast<ty::float8_e4m3fn>(tile(-900.0F)));
    put(ty::cast<ty::float8_e5m2>(tile(1e9F)));
    put(ty::cast<bool>(tile(half(0.25F))));
    put(ty::bitcast<int>(tile(1.0F)));
    put(ty::bitcast<half>(tile(ty::uint16{0xc000})));
    put(ty::select(tile(0.0F) / 0 != 0, 5, tile(half(6))));
    put(ty::select(false, tile(1), 2.5F));

    static_assert(holds_type<float, decltype(tile(half(1)) * tile(half(1)))>);
    static_assert(holds_type<float, decltype(tile(1.0F) * 2.0)>);
    static_assert(holds_type<double, decltype(tile(1.0F) * tile(2.0))>);
    static_assert(holds_type<ty::int16, decltype(tile(uint8{1}) + tile(ty::int16{1}))>);
    static_assert(holds_type<int64, decltype(ty::sum(tile(true)))>);
  }
};

TYPED_TEST(Elementwise, PromotionAndCasts) {
  const std::vector<std::pair<const char*, double>> expected{
      {"integers wrap at their own width", -56},
      {"a comparison never wraps its scalar", 1},
      {"nor between uint64 and a signed type", 1 + 2 + 4 + 16},
      {"a size_t leaves a tile signed", -3},
      {"a bound never wraps", 99},
      {"select holds both of two scalars", 1000},
      {"division by zero gives 0", 0},
      {"the minimum over -1 wraps", -0x1p31},
      {"a 64-bit scalar widens a tile", 0x1p40 + 1},
      {"a float scalar makes integers float", 1.5},
      {"bool adds as int", 2},
      {"narrow floats compute in float", 257},
      {"an explicit cast rounds", 1},
      {"float to integer saturates", 127},
      {"integer to integer wraps", 44},
      {"negative to unsigned saturates", 0},
      {"NaN to integer is 0", 0},
      {"e4m3 saturates", -448},
      {"e5m2 overflows", infinity},
      {"nonzero is true", 1},
      {"bitcast of a float", 0x3f800000},
      {"bitcast to a half", -2},
      {"NaN differs from everything", 5},
      {"select takes a scalar condition", 2.5}};
  Array<double, 1> y({std::ssize(expected)});
  TypeParam::template run<32>(ty::grid(1), Rules{}, y.view());
  for (int i = 0; i < std::ssize(expected); ++i)
    EXPECT_EQ(y({i}), expected[i].second) << expected[i].first;
}

/// Rows 0 to 3 are x itself, x / 3, x through a double, and whether x is over 7.
struct Unsigned {
  TILERY_KERNEL void operator()(auto block, auto x, auto y, auto greatest) const {
    using T = typename decltype(x)::value_type;
    const auto tile = block.load(x, ty::shape<300>, 0);
    block.store(y, tile, 0, 0);
    block.store(y, tile / 3, 1, 0);
    block.store(y, ty::cast<T>(ty::cast<double>(tile)), 2, 0);
    block.store(y, tile > 7, 3, 0);
    block.store(greatest, ty::max(tile), 0);
  }
};

template <class Backend, class T>
void check_unsigned() {
  constexpr int size = 264;
  Buffer<T> x(size);
  Buffer<T> y(4 * size);
  Buffer<T> greatest(1);
  // Half of these have the bit that a signed type would take for its sign.
  for (int i = 0; i < size; ++i) x[i] = static_cast<T>(T(i % 256) << (8 * sizeof(T) - 8));
  Backend::template run<32>(ty::grid(1), Unsigned{}, ty::view(x.data(), size),
                            ty::view(y.data(), 4, size), ty::view(greatest.data(), 1));
  for (int i = 0; i < size; ++i) {
    const T wanted[] = {x[i], static_cast<T>(x[i] / 3), x[i], x[i] > 7};
    for (int row = 0; row < 4; ++row) ASSERT_EQ(y[row * size + i], wanted[row]) << row << ", " << i;
  }
  EXPECT_EQ(greatest[0], x[255]);
}

TYPED_TEST(Elementwise, UnsignedTypesKeepTheirTopBit) {
  check_unsigned<TypeParam, ty::uint16>();
  check_unsigned<TypeParam, ty::uint32>();
  check_unsigned<TypeParam, ty::uint64>();
}

struct PopulationCount {
  TILERY_KERNEL int operator()(unsigned word) const {
    int count = 0;
#if defined(__CUDA_ARCH__)
    asm("popc.b32 %0, %1;" : "=r"(count) : "r"(word));
#else
    count = __builtin_popcount(word);
#endif
    return count;
  }
};

struct Maps {
  TILERY_KERNEL void operator()(auto block, auto x, auto y) const {
    const auto tile = block.load(x, ty::shape<3, 21>, 0, 0);
    const auto [total, below] =
        ty::map([](unsigned a, int b, float c) { return ty::make_tuple(a + b + c, a < 20U * b); },
                tile, ty::iota(tile, ty::axis<0>), 0.5F);
    block.store(y, ty::map(PopulationCount{}, tile), 0, 0, 0);
    block.store(y, total, 1, 0, 0);
    block.store(y, below, 2, 0, 0);
  }
};

TYPED_TEST(Elementwise, MapTakesScalarsAndPtxAndGivesTuples) {
  Array<unsigned, 2> x({3, 20}, noise(0, 63));
  Array<float, 3> y({3, 3, 21});
  TypeParam::run(ty::grid(1), Maps{}, x.view(), y.view());
  EXPECT_TRUE(y.holds([&](const At& at) -> double {
    if (at[2] == 20) return untouched;
    const auto a = static_cast<unsigned>(x({at[1], at[2]}));
    return at[0] == 0 ? __builtin_popcount(a) : at[0] == 1 ? a + at[1] + 0.5 : a < 20 * at[1];
  }));
}

struct Validity {
  TILERY_KERNEL void operator()(auto block, auto x, auto y, auto counts) const {
    constexpr auto shape = ty::Shape<4, 16>{};
    const auto early = block.load_at(x, shape, -1, -3);
    const auto late = block.load_at(x, shape, 0, 2);
    int at = 0;
    const auto put = [&](int count) { block.store(counts, block.full(ty::shape<1>, count), at++); };
    put(ty::count(early));
    put(ty::count(early + late, ty::axis<0>));
    put(ty::count(early + late, ty::axis<1>));
    put(ty::count(ty::transpose(late), ty::axis<0>));
    put(ty::count(ty::sum(early, ty::axis<1>)));
    put(ty::count(ty::fill(early, 0)));
    put(ty::count(block.gather(x, ty::iota(early, ty::axis<0>), early)));
    put(ty::count(ty::mma(early, ty::transpose(late))));
    block.store(y, ty::fill(early + late, -1), 0, 0);
  }
};

TYPED_TEST(Elementwise, ValidityIsAnIntervalOnEachAxis) {
  Array<int, 2> x({2, 10}, noise(0, 9));
  Array<int, 2> y({4, 16});
  Array<int, 1> counts({8});
  TypeParam::run(ty::grid(1), Validity{}, x.view(), y.view(), counts.view());
  EXPECT_TRUE(
      counts.holds([](const At& at) { return std::array{20, 1, 5, 8, 2, 64, 64, 4}[at[0]]; }));
  EXPECT_TRUE(y.holds([&](const At& at) {
    return at[0] == 1 && at[1] >= 3 && at[1] < 8 ? x({0, at[1] - 3}) + x({1, at[1] + 2}) : -1;
  }));
}

/// Halves a tile until its largest element is under 1, through a variable that changes spread.
struct Halve {
  TILERY_KERNEL void operator()(auto block, auto x) const {
    auto tile = block.load(x, ty::shape<16, 16>, 0, 0);
    while (ty::item(ty::max(tile)) >= 1) tile = ty::transpose(tile) / 2;
    block.store(x, tile, 0, 0);
  }
};

TYPED_TEST(Elementwise, ATilesValueSteersALoop) {
  const Values start = noise(0, 7);
  Array<float, 2> x({13, 13}, start);
  TypeParam::template run<32, 2>(ty::grid(1), Halve{}, x.view());
  EXPECT_TRUE(x.holds([&](const At& at) { return start({at[1], at[0]}) / 8; }));
}

}  // namespace
