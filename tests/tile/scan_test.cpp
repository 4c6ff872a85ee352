// Scans, and reductions with a function of the user's.
#include <algorithm>
#include <map>
#include <numeric>

#include "windows.hpp"

namespace {

using namespace support;
using ty::Shape;

TILERY_BACKEND_SUITE(Scan);

/// x -> scale * x + shift. Composing these is associative, and tells any two orders apart.
using Affine = ty::Tuple<unsigned, unsigned>;

struct Compose {
  TILERY_KERNEL Affine operator()(Affine first, Affine then) const {
    return {ty::get<0>(first) * ty::get<0>(then),
            ty::get<1>(first) * ty::get<0>(then) + ty::get<1>(then)};
  }
};

template <class S, int A>
struct Recurrence {
  TILERY_KERNEL void operator()(auto block, auto x, auto y, Index origin, Index to) const {
    const auto tile = load_at<S>(block, x, origin);
    const auto [scale, shift] =
        ty::scan(ty::make_tuple(2 * tile + 1, tile * tile), ty::axis<A>, Affine{1U, 0U}, Compose{});
    store_at(block, y, shift, to);
  }
};

/// `fold` takes the result so far and the next valid element.
template <class Backend, class T, class S, int A, int Threads, int Cluster, class Kernel>
void check_scan(Kernel kernel, const Values& input, double start, double (*fold)(double, double)) {
  const At tile = extents_of(S{});
  for (const Window& window : windows(S::rank, tile)) {
    Array<T, S::rank> x(window.extents, input);
    Array<double, S::rank> y(tile);
    Backend::template run<Threads, Cluster>(ty::grid(1), kernel, x.view(), y.view(),
                                            Index(window.origin), Index({}));
    std::map<At, double> totals;
    ASSERT_TRUE(y.holds([&](At point) {
      if (!window.has(point)) return untouched;
      const double next = x(window.coordinate(point));
      point[A] = 0;
      double& total = totals.try_emplace(point, start).first->second;
      return total = fold(total, next);
    })) << window;
  }
}

template <class Backend, class S, int A, int Threads = 0, int Cluster = 0>
void check_order() {
  check_scan<Backend, unsigned, S, A, Threads, Cluster>(
      Recurrence<S, A>{}, noise(1, 99), 0, [](double total, double next) -> double {
        const auto x = static_cast<unsigned>(next);
        return static_cast<unsigned>(total) * (2 * x + 1) + x * x;
      });
}

TYPED_TEST(Scan, OneElement) { check_order<TypeParam, Shape<1>, 0, 32>(); }
TYPED_TEST(Scan, ValuesLanesWarpsAndValuesAgain) { check_order<TypeParam, Shape<1500>, 0>(); }
TYPED_TEST(Scan, ShortRows) { check_order<TypeParam, Shape<37, 17>, 1, 96>(); }
TYPED_TEST(Scan, Columns) { check_order<TypeParam, Shape<70, 12>, 0, 256>(); }
TYPED_TEST(Scan, AcrossACluster) { check_order<TypeParam, Shape<2, 1100>, 1, 64, 3>(); }
TYPED_TEST(Scan, MiddleOfThree) { check_order<TypeParam, Shape<3, 21, 6>, 1, 32>(); }
TYPED_TEST(Scan, FirstOfFour) { check_order<TypeParam, Shape<5, 2, 3, 4>, 0, 96>(); }

using Rows = Shape<3, 50>;

#define TILERY_TEST_SCAN(name, T, input, start, expression)                                   \
  struct Kernel_##name {                                                                      \
    TILERY_KERNEL void operator()(auto block, auto x, auto y, Index origin, Index to) const { \
      store_at(block, y, ty::name(load_at<Rows>(block, x, origin), ty::axis<-1>), to);        \
    }                                                                                         \
  };                                                                                          \
  TYPED_TEST(Scan, name) {                                                                    \
    check_scan<TypeParam, T, Rows, 1, 32, 1>(Kernel_##name{}, input, start,                   \
                                             [](double a, double b) { return expression; });  \
  }

double with_a_nan(const At& at) { return at[1] == 30 ? not_a_number : noise(-99, -1)(at); }

TILERY_TEST_SCAN(cumsum, ty::int8, noise(50, 127), 0, a + b)
TILERY_TEST_SCAN(
    cumprod, ty::half, [](const At& at) { return std::exp2(noise(-1, 1)(at)); }, 1, a* b)
TILERY_TEST_SCAN(cummax, ty::bfloat16, with_a_nan, -infinity, std::isnan(a) || a > b ? a : b)
TILERY_TEST_SCAN(cummin, double, with_a_nan, infinity, std::isnan(a) || a < b ? a : b)

struct Range {
  ty::int8 low;
  ty::int8 high;
};

struct Custom {
  TILERY_KERNEL void operator()(auto block, auto x, auto y) const {
    const auto tile = block.load(x, ty::shape<3, 400>, 0, 0);
    block.store(y, ty::reduce(tile, ty::axis<1>, 0, [](int a, int b) { return a ^ b; }), 0, 0);

    using Pair = ty::Tuple<double, int>;
    const auto [squares, count] =
        ty::reduce(ty::make_tuple(ty::cast<double>(tile * tile), ty::full_like(tile, 1)),
                   ty::axis<1>, Pair{0.0, 0}, [](Pair a, Pair b) {
                     return Pair{ty::get<0>(a) + ty::get<0>(b), ty::get<1>(a) + ty::get<1>(b)};
                   });
    block.store(y, squares, 0, 1);
    block.store(y, count, 0, 2);

    const auto range =
        ty::reduce(ty::map([](ty::int8 v) { return Range{v, v}; }, ty::cast<ty::int8>(tile)),
                   ty::axis<1>, Range{127, -128}, [](Range a, Range b) {
                     return Range{a.low < b.low ? a.low : b.low, a.high > b.high ? a.high : b.high};
                   });
    block.store(y, ty::map([](Range r) { return r.high - r.low; }, range), 0, 3);
    block.store(y, ty::broadcast(ty::sum(tile), ty::shape<3, 1>), 0, 4);
  }
};

TYPED_TEST(Scan, ReductionsOfTuplesOfStructsAndOfAllAxes) {
  for (const int cols : {400, 9}) {
    Array<int, 2> x({3, cols}, noise(-100, 100));
    Array<double, 2> y({3, 5});
    TypeParam::template run<64, 2>(ty::grid(1), Custom{}, x.view(), y.view());
    double total = 0;
    for_each(2, {3, cols}, [&](const At& at) { total += x(at); });
    EXPECT_TRUE(y.holds([&](const At& at) {
      std::vector<int> row(cols);
      for (int c = 0; c < cols; ++c) row[c] = static_cast<int>(x({at[0], c}));
      const auto [low, high] = std::minmax_element(row.begin(), row.end());
      const int results[] = {std::reduce(row.begin(), row.end(), 0, std::bit_xor{}),
                             std::inner_product(row.begin(), row.end(), row.begin(), 0), cols,
                             *high - *low, static_cast<int>(total)};
      return results[at[1]];
    }));
  }
}

}  // namespace
