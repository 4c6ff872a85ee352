// Gather, scatter and the atomics.
#include "windows.hpp"

namespace {

using namespace support;

TILERY_BACKEND_SUITE(Indexed);

struct Gather {
  TILERY_KERNEL void operator()(auto block, auto x, auto rows, auto cols, auto y) const {
    const auto r = block.load(rows, ty::shape<6, 1>, 0, 0);
    const auto c = block.load(cols, ty::shape<50>, 0);
    block.store(y, block.gather(x, r, c), 0, 0, 0);
    block.store(y, block.gather(x, r, c, ty::outside(-1)), 1, 0, 0);
  }
};

TYPED_TEST(Indexed, GatherBroadcastsAndChecksItsIndices) {
  const std::vector<double> wanted{3, -1, 0x1p32, 0, -0x1p63};
  Array<ty::half, 2> x({4, 30}, noise(1, 99), {.strides = {-1, 5}, .shift = 1});
  Array<int64, 2> rows({5, 1}, [&](const At& at) { return wanted[at[0]]; });
  Array<ty::int8, 1> cols({47}, noise(-3, 33));
  Array<float, 3> y({2, 6, 50});
  TypeParam::template run<96>(ty::grid(1), Gather{}, x.strided_view(), rows.view(), cols.view(),
                              y.view());
  EXPECT_TRUE(y.holds([&](const At& at) -> double {
    if (at[1] >= 5 || at[2] >= 47) return -at[0];
    const At from{static_cast<int64>(rows({at[1]})), static_cast<int64>(cols({at[2]}))};
    return Window{2, {4, 30}, {}}.has(from) ? x(from) : -at[0];
  }));
}

struct Scatter {
  TILERY_KERNEL void operator()(auto block, auto x, auto y) const {
    const auto tile = block.load(x, ty::shape<3, 40>, 0, 0);
    block.scatter(y, tile, 37 - ty::iota(tile, ty::axis<1>), ty::iota(tile, ty::axis<0>) - 1);
  }
};

TYPED_TEST(Indexed, ScatterSkipsWhatIsNotValidOrOutside) {
  for (const int cols : {40, 20, 0}) {
    Array<float, 2> x({3, cols}, noise(-9, 9));
    Array<ty::int8, 2> y({35, 3}, constant(untouched), {.padding = 1});
    TypeParam::template run<256>(ty::grid(1), Scatter{}, x.view(), y.view());
    EXPECT_TRUE(y.holds([&](const At& at) {
      return at[1] < 2 && 37 - at[0] < cols ? x({at[1] + 1, 37 - at[0]}) : untouched;
    }));
  }
}

/// Rows 0, 1 and 2 of `bins` take sums, minima and maxima by index tiles; row 3 sums by tile index.
struct Accumulate {
  TILERY_KERNEL void operator()(auto block, auto x, auto where, auto bins) const {
    const auto values = block.load(x, ty::shape<24>, block.id(0));
    const auto bin = block.load(where, ty::shape<24>, block.id(0));
    block.atomic_add(bins, values, 0, bin);
    block.atomic_min(bins, values, 1, bin);
    block.atomic_max(bins, values, 2, bin);
    block.atomic_add(bins, values, 3, 0);
  }
};

template <class Backend, class T, int Threads = 0, int Cluster = 0>
void check_atomics(int low) {
  constexpr int size = 200;
  Array<T, 1> x({size}, noise(low, 6));
  Array<int, 1> where({size}, noise(-1, 7, 1));
  Array<T, 2> bins({4, 7}, constant(3), {.shift = 1});
  Backend::template run<Threads, Cluster>(ty::grid(9), Accumulate{}, x.view(), where.view(),
                                          bins.view());
  EXPECT_TRUE(bins.holds([&](const At& at) {
    double total = 3;
    for (int i = 0; i < size; ++i) {
      if ((at[0] == 3 ? i % 24 : where({i})) != at[1]) continue;
      total = at[0] == 1   ? std::min(total, x({i}))
              : at[0] == 2 ? std::max(total, x({i}))
                           : total + x({i});
    }
    return total;
  }));
}

TYPED_TEST(Indexed, AtomicInt16) { check_atomics<TypeParam, ty::int16, 32>(-6); }
TYPED_TEST(Indexed, AtomicInt32) { check_atomics<TypeParam, int, 32, 2>(-6); }
TYPED_TEST(Indexed, AtomicUint32) { check_atomics<TypeParam, unsigned, 96>(0); }
TYPED_TEST(Indexed, AtomicInt64) { check_atomics<TypeParam, int64>(-6); }
TYPED_TEST(Indexed, AtomicBfloat16) { check_atomics<TypeParam, ty::bfloat16, 32>(-6); }
TYPED_TEST(Indexed, AtomicFloat) { check_atomics<TypeParam, float>(-6); }
TYPED_TEST(Indexed, AtomicDouble) { check_atomics<TypeParam, double, 32>(-6); }

TYPED_TEST(Indexed, AtomicExtremesPropagateNan) {
  Array<float, 1> x({3}, [](const At& at) { return at[0] == 1 ? not_a_number : 1; });
  Array<int, 1> where({3}, constant(0));
  Array<float, 2> bins({3, 1}, constant(0));
  TypeParam::run(ty::grid(1), Accumulate{}, x.view(), where.view(), bins.view());
  EXPECT_TRUE(bins.holds(constant(not_a_number)));
}

/// Each element draws a ticket, and marks the seat of that number. Every thread must see it.
struct Tickets {
  TILERY_KERNEL void operator()(auto block, auto counter, auto seats) const {
    const auto ticket = block.atomic_add(counter, 1, block.full(ty::shape<5, 1>, 0));
    block.atomic_add(seats, 1, ticket, block.iota(ty::shape<5, 128>));
  }
};

TYPED_TEST(Indexed, AtomicsReturnTheOldValueToEveryCopy) {
  Array<int, 1> counter({1}, constant(0));
  Array<int, 2> seats({30, 128}, constant(0));
  TypeParam::template run<64, 2>(ty::grid(6), Tickets{}, counter.view(), seats.view());
  EXPECT_TRUE(counter.holds(constant(30)));
  EXPECT_TRUE(seats.holds(constant(1)));
}

struct Swap {
  TILERY_KERNEL void operator()(auto block, auto x, auto old) const {
    const auto i = block.iota(ty::shape<40>);
    block.store(old, block.atomic_compare_and_swap(x, 2, i + 10, i), 0, 0);
    block.store(old, block.atomic_exchange(x, -i, 0), 1, 0);
  }
};

template <class Backend, class T>
void check_swaps() {
  const Values start = noise(1, 3);
  Array<T, 1> x({37}, start);
  Array<float, 2> old({2, 40});
  Backend::run(ty::grid(1), Swap{}, x.view(), old.view());
  EXPECT_TRUE(x.holds([](const At& at) { return -at[0]; }));
  EXPECT_TRUE(old.holds([&](const At& at) -> double {
    if (at[1] >= 37) return 0;
    return at[0] == 1 && start({at[1]}) == 2 ? at[1] + 10 : start({at[1]});
  }));
}

TYPED_TEST(Indexed, ExchangeAndCompareAndSwap) {
  check_swaps<TypeParam, ty::half>();
  check_swaps<TypeParam, int>();
  check_swaps<TypeParam, double>();
}

}  // namespace
