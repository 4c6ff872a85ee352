// What loads and stores make of their views: far indices and offsets, chains, and program order.
#include <sys/mman.h>

#include <tilery/transform.hpp>

#include "windows.hpp"

namespace {

using namespace support;

TILERY_BACKEND_SUITE(Views);

/// Counts what it can load at an index, then tries every way of writing there.
struct Probe {
  TILERY_KERNEL void operator()(auto block, auto x, auto counts, Index index) const {
    const auto [i, j, k, unused] = index.at;
    constexpr auto shape = ty::Shape<4, 8>{};
    const auto loaded =
        ty::sum(block.load(x, shape, i, j, k)) + ty::sum(block.load_at(x, shape, i, j, k));
    block.store(counts, ty::reshape(loaded, ty::shape<1>), 0);
    block.store(x, block.full(shape, 2), i, j, k);
    block.store_at(x, block.full(shape, 3), i, j, k);
    block.atomic_add(x, block.full(shape, 4), i, j, k);
  }
};

TYPED_TEST(Views, WildIndicesTouchNothing) {
  constexpr int64 most = std::numeric_limits<int64>::max();
  for (const int64 wild :
       {int64{-9}, int64{9}, int64{1} << 32, int64{1} << 61, int64{1} << 62, most, -most - 1}) {
    for (int axis = 0; axis < 3; ++axis) {
      Array<int, 3> x({2, 5, 7}, constant(1), {.padding = 1});
      Array<int, 1> counts({1});
      At index{};
      index[axis] = wild;
      TypeParam::template run<32>(ty::grid(1), Probe{}, x.view(), counts.view(), Index(index));
      EXPECT_TRUE(counts.holds(constant(0))) << text(3, index);
      EXPECT_TRUE(x.holds(constant(1))) << text(3, index);
    }
  }
}

TYPED_TEST(Views, AnEmptyViewMayBeNull) {
  Array<int, 1> counts({1});
  TypeParam::template run<32>(ty::grid(1), Probe{}, ty::view(static_cast<int*>(nullptr), 2, 0, 7),
                              counts.view(), Index({}));
  EXPECT_TRUE(counts.holds(constant(0)));
}

constexpr int64 far = int64{1} << 32;

/// Writes two rows that are 2^32 apart, and finds them again by every other way of addressing.
struct FarRows {
  TILERY_KERNEL void operator()(auto block, auto rows, auto flat, auto y) const {
    const auto column = block.iota(ty::shape<16>);
    block.store(rows, column + 16 * block.iota(ty::shape<2, 1>, ty::axis<0>), 0, 0);
    block.store(y, block.load(flat, ty::shape<16>, 0), 0);
    block.store(y, block.load(flat, ty::shape<16>, far / 16) + block.read(flat, far + 1) - 17, 1);
    block.store(y, block.load_at(flat, ty::shape<16>, +far) + 16, 2);
    block.store(y, block.gather(flat, column + int64{far}) + 32, 3);
  }
};

TYPED_TEST(Views, OffsetsPass32Bits) {
  constexpr int64 bytes = far + 16;
#if defined(__CUDACC__)
  void* memory = nullptr;
  if (cudaMalloc(&memory, bytes) != cudaSuccess) GTEST_SKIP() << "the GPU lacks 4 GB";
  const std::shared_ptr<void> owner(memory, cudaFree);
#else
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(memory, MAP_FAILED);
  const std::shared_ptr<void> owner(memory, [](void* start) { munmap(start, bytes); });
#endif
  auto* data = static_cast<ty::uint8*>(memory);
  Array<int, 1> y({64});
  const auto rows = ty::make_layout(ty::make_tuple(2, 16), ty::make_tuple(+far, ty::Int<1>{}));
  TypeParam::template run<32>(ty::grid(1), FarRows{}, ty::view(data, rows), ty::view(data, bytes),
                              y.view());
  EXPECT_TRUE(y.holds([](const At& at) { return at[0]; }));
}

template <int... Outside>
struct CopyTiles {
  TILERY_KERNEL void operator()(auto block, auto x, auto y) const {
    const auto tiles = ty::partition(x, ty::shape<4, 16>);
    for (int i = 0; i < tiles.count(0); ++i) {
      for (int j = 0; j < tiles.count(1); ++j) {
        block.store(y, block.load(tiles, i, j, ty::outside(Outside)...), i, j);
      }
    }
  }
};

TYPED_TEST(Views, APadsBorderIsReadAsAValueAndNeverWritten) {
  using namespace ty::transform;
  for (const auto& [cols, before] : {std::pair{24, 8}, {21, 1}, {8, 3}}) {
    Array<float, 2> x({5, cols}, noise(1, 9));
    Array<float, 2> y({8, cols + 2 * before});
    const auto padded =
        ty::view(x.data(), chain(beside(pad(5, 1, 2), pad(cols, before, before)),
                                 embed(ty::make_tuple(5, cols), ty::make_tuple(cols, 1))));
    const Window inner{2, {5, cols}, {-1, -before}};
    const auto with_border = [&](double border) {
      return [&, border](const At& at) { return inner.has(at) ? x(inner.coordinate(at)) : border; };
    };
    TypeParam::template run<32>(ty::grid(1), CopyTiles<>{}, padded, y.view());
    EXPECT_TRUE(y.holds(with_border(0)));
    TypeParam::template run<32>(ty::grid(1), CopyTiles<-7>{}, padded, y.view());
    EXPECT_TRUE(y.holds(with_border(-7)));

    Array<float, 2> z({8, cols + 2 * before}, noise(10, 99));
    TypeParam::template run<32>(ty::grid(1), CopyTiles<>{}, z.view(), padded);
    EXPECT_TRUE(x.holds([&](const At& at) { return z({at[0] + 1, at[1] - inner.origin[1]}); }));
  }
}

TYPED_TEST(Views, APadOverAnyStride) {
  using namespace ty::transform;
  Array<int, 2> x({3, 11}, noise(1, 99), {.strides = {1, -3}});
  Array<int, 2> y({3, 40});
  const auto padded = chain(beside(pass_through(3), pad(11, 20, 9)),
                            embed(ty::make_tuple(3, 11), ty::make_tuple(1, -3)));
  TypeParam::template run<32>(ty::grid(1), CopyTiles<>{}, ty::view(x.data(), padded), y.view());
  EXPECT_TRUE(y.holds(
      [&](const At& at) { return at[1] >= 20 && at[1] < 31 ? x({at[0], at[1] - 20}) : 0; }));
}

TYPED_TEST(Views, AMergedAxisCrossesItsStrides) {
  for (const int inner : {8, 5}) {
    Array<ty::half, 3> x({6, 3, inner}, noise(-99, 99), {.strides = {16, 96, 1}});
    Array<ty::half, 2> y({6, 3 * inner});
    const auto merged =
        ty::transform::as_matrix<1>(ty::make_tuple(6, 3, inner), ty::make_tuple(16, 96, 1));
    TypeParam::template run<32>(ty::grid(1), CopyTiles<>{}, ty::view(x.data(), merged), y.view());
    EXPECT_TRUE(y.holds([&](const At& at) { return x({at[0], at[1] / inner, at[1] % inner}); }));
  }
}

TYPED_TEST(Views, PromisesAndColumnMajorLayoutsChangeNoResult) {
  Array<ty::bfloat16, 2> x({12, 40}, noise(-99, 99));
  Array<float, 2> y({12, 40}, constant(0), {.strides = {1, 16}});
  const auto columns = ty::make_layout(ty::make_tuple(12, 40), ty::make_tuple(ty::Int<1>{}, 16));
  TypeParam::run(ty::grid(1), CopyTiles<>{}, ty::aligned<8>(ty::divisible<8>(x.view())),
                 ty::aligned<4>(ty::divisible<4>(ty::view(y.data(), columns))));
  EXPECT_TRUE(y.holds([&](const At& at) { return x(at); }));
}

TYPED_TEST(Views, AnyNonzeroByteIsTrue) {
  Array<ty::uint8, 2> x({4, 16}, noise(0, 3));
  Array<int, 2> y({4, 16});
  TypeParam::template run<32>(ty::grid(1), CopyTiles<>{},
                              ty::view(reinterpret_cast<const bool*>(x.data()), 4, 16), y.view());
  EXPECT_TRUE(y.holds([&](const At& at) { return x(at) != 0; }));
}

/// In each step, elements are read or overwritten by other threads than those that last had them.
struct Shuffle {
  TILERY_KERNEL void operator()(auto block, auto x) const {
    constexpr auto shape = ty::Shape<1024>{};
    const auto row = block.id(0);
    const auto backwards = 1023 - block.iota(shape);
    for (int step = 0; step < 3; ++step) {
      block.store_at(x, block.load_at(x, shape, row, 200), row, 0);
      block.store(x, block.gather(x, row, backwards) + block.read(x, row, 5), row, 0);
      block.scatter(x, backwards, row, backwards / 2 * 2 + 1 + 2048 * (backwards % 2));
      block.atomic_add(x, 1, row, backwards);
    }
  }
};

template <class Backend, int Cluster>
void check_order() {
  const Values start = noise(0, 999);
  Array<int, 2> x({2, 1024}, start);
  Backend::template run<128, Cluster>(ty::grid(2), Shuffle{}, x.view());
  std::vector<double> rows[2];
  for (int r = 0; r < 2; ++r) {
    std::vector<double>& row = rows[r];
    for (int i = 0; i < 1024; ++i) row.push_back(start({r, i}));
    for (int step = 0; step < 3; ++step) {
      std::copy(row.begin() + 200, row.end(), row.begin());
      const double fifth = row[5];
      std::reverse(row.begin(), row.end());
      for (int i = 0; i < 1024; ++i) row[i] = (i % 2 == 1 ? i - 1 : row[i] + fifth) + 1;
    }
  }
  EXPECT_TRUE(x.holds([&](const At& at) { return rows[at[0]][at[1]]; }));
}

TYPED_TEST(Views, MemoryOperationsKeepProgramOrder) { check_order<TypeParam, 1>(); }
TYPED_TEST(Views, MemoryOperationsKeepProgramOrderInACluster) { check_order<TypeParam, 2>(); }

}  // namespace
