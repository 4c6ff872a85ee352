// The uses that shaped Tile's interface.
#include "../../examples/kernels/softmax.hpp"
#include "support/backends.hpp"

namespace {

using support::Buffer;
using support::holds;

TILERY_BACKEND_SUITE(HardCases);

template <class Backend, class T, int Cols, int Threads, int Cluster>
void check_softmax(int rows, int cols, double tolerance) {
  Buffer<T> x(ty::int64{rows} * cols);
  Buffer<T> y(x.size());
  x.randomise(-8, -1);
  Backend::template run<Threads, Cluster>(ty::grid(rows), Softmax<Cols>{},
                                          ty::view(x.data(), rows, cols),
                                          ty::view(y.data(), rows, cols));
  std::vector<double> totals(rows);
  for (int i = 0; i < x.size(); ++i) totals[i / cols] += std::exp(x.at(i));
  const auto expected = [&](ty::int64 i) { return std::exp(x.at(i)) / totals[i / cols]; };
  EXPECT_TRUE(holds(y, expected, tolerance)) << cols << " columns";
}

TYPED_TEST(HardCases, RowOfAnyLengthUpTo5120) {
  for (const int cols : {1, 7, 1001, 4096, 5119, 5120}) {
    check_softmax<TypeParam, ty::bfloat16, 5120, 0, 0>(3, cols, 1.0 / 256);
    check_softmax<TypeParam, float, 5120, 96, 0>(3, cols, 1e-6);
  }
}

TYPED_TEST(HardCases, RowAcrossACluster) {
  for (const int cols : {100, 30001, 32768}) {
    check_softmax<TypeParam, float, 32768, 256, 4>(2, cols, 1e-6);
  }
}

struct ShiftedRow {
  TILERY_KERNEL void operator()(auto block, auto x, auto w, auto y) const {
    const auto row = block.id(0);
    const auto shift = row * x.extent(1) % 8;
    auto product = block.load_at(x, ty::shape<1, 1008>, row, -shift) *
                   block.load_at(w, ty::shape<1008>, -shift);
    block.store_at(y, product - ty::max(product, ty::axis<1>), row, -shift);
  }
};

TYPED_TEST(HardCases, UnalignedRowWithTwoOperands) {
  constexpr int rows = 9;
  constexpr int cols = 1001;
  Buffer<ty::half> x(ty::int64{rows} * cols);
  Buffer<ty::half> w(cols);
  Buffer<ty::half> y(x.size());
  x.randomise(1, 40);
  w.randomise(-40, -1, 2);
  TypeParam::run(ty::grid(rows), ShiftedRow{}, ty::view(x.data(), rows, cols),
                 ty::view(w.data(), cols), ty::view(y.data(), rows, cols));
  std::vector<double> largest(rows, -1e9);
  const auto product = [&](ty::int64 i) { return x.at(i) * w.at(i % cols); };
  for (int i = 0; i < x.size(); ++i) largest[i / cols] = std::max(largest[i / cols], product(i));
  EXPECT_TRUE(holds(y, [&](ty::int64 i) { return product(i) - largest[i / cols]; }));
}

struct StreamedSum {
  TILERY_KERNEL void operator()(auto block, auto x, auto y) const {
    const auto tiles = ty::partition(x, ty::shape<4, 256>);
    auto total = block.full(tiles.shape(), 0.0F);
    for (int k = 0; k < tiles.count(1); ++k)
      total += block.load(tiles, block.id(0), k, ty::outside(0));
    block.store(y, ty::sum(total, ty::axis<1>), block.id(0), 0);
  }
};

TYPED_TEST(HardCases, RaggedAccumulatingLoop) {
  constexpr int rows = 6;
  constexpr int cols = 777;
  Buffer<float> x(ty::int64{rows} * cols);
  Buffer<float> y(rows);
  x.randomise(-9, 9);
  TypeParam::run(ty::grid(2), StreamedSum{}, ty::view(x.data(), rows, cols),
                 ty::view(y.data(), rows, 1));
  EXPECT_TRUE(holds(y, [&](ty::int64 row) {
    double total = 0;
    for (int c = 0; c < cols; ++c) total += x.at(row * cols + c);
    return total;
  }));
}

struct Matmul {
  TILERY_KERNEL void operator()(auto block, auto a, auto b, auto c) const {
    auto total = block.accumulator(ty::shape<128, 128>);
    for (int k = 0; k < a.count(1); ++k) {
      total = ty::mma(block.load(a, block.id(0), k), ty::transpose(block.load(b, block.id(1), k)),
                      total);
    }
    block.store(c, total, block.id(0), block.id(1));
  }
};

TYPED_TEST(HardCases, PipelinedMma) {
  constexpr int m = 150;
  constexpr int n = 136;
  for (const int k : {400, 333}) {
    Buffer<ty::bfloat16> a(ty::int64{m} * k);
    Buffer<ty::bfloat16> b(ty::int64{n} * k);
    Buffer<float> c(ty::int64{m} * n);
    a.randomise(-4, 4);
    b.randomise(-4, 4, 2);
    TypeParam::run(ty::grid(2, 2), Matmul{},
                   ty::pipelined(ty::partition(ty::view(a.data(), m, k), ty::shape<128, 64>)),
                   ty::pipelined(ty::partition(ty::view(b.data(), n, k), ty::shape<128, 64>)),
                   ty::view(c.data(), m, n));
    EXPECT_TRUE(holds(c,
                      [&](ty::int64 i) {
                        double total = 0;
                        for (int j = 0; j < k; ++j)
                          total += a.at(i / n * k + j) * b.at(i % n * k + j);
                        return total;
                      }))
        << "K = " << k;
  }
}

}  // namespace
