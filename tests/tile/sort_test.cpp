// Sorting and the k largest, against the standard library's stable sort.
#include <algorithm>
#include <numeric>

#include "support/arrays.hpp"

namespace {

using namespace support;

TILERY_BACKEND_SUITE(Sort);

/// A K of 0 sorts. The tile starts two before the view, so its first elements are not valid.
template <class S, int A, bool Descending, int K>
struct Sorts {
  TILERY_KERNEL void operator()(auto block, auto x, auto values, auto positions) const {
    const auto tile = block.load_at(x, S{}, A == 0 ? -2 : 0, A == 1 ? -2 : 0);
    const auto [sorted, from] = [&] {
      if constexpr (K > 0) {
        return ty::top_k<K>(tile, ty::axis<A>);
      } else if constexpr (Descending) {
        return ty::sort(tile, ty::axis<A>, ty::descending);
      } else {
        return ty::sort(tile, ty::axis<A>);
      }
    }();
    block.store(values, sorted, 0, 0);
    block.store(positions, from - 2, 0, 0);
  }
};

template <class Backend, class T, class S, int A, bool Descending, int K, int Threads,
          int Cluster = 0>
void check_sort() {
  const double special[] = {not_a_number, -not_a_number, infinity, -infinity, -0.0, -infinity};
  for (const int length : {S::extent(A) - 2, 3}) {
    At extents = {S::extent(0), S::extent(1)};
    extents[A] = length;
    Array<T, 2> x(extents, [&](const At& at) {
      const double pick = noise(ty::detail::is_unsigned_integer<T> ? 0 : -6, 9)(at);
      return pick < 0 && ty::detail::is_float<T> ? special[static_cast<int>(-pick) - 1] : pick;
    });
    const auto source = [&](At at) {
      const auto value = [&](int64 i) { return at[A] = i, x(at); };
      const int64 place = at[A];
      std::vector<int64> order(length);
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, [&](int64 i, int64 j) {
        if (Descending) std::swap(i, j);
        return value(i) < value(j) || (!std::isnan(value(i)) && std::isnan(value(j)));
      });
      return at[A] = order[place], at;
    };
    const At whole = {S::extent(0), S::extent(1)};
    Array<float, 2> values(whole);
    Array<int, 2> positions(whole);
    Backend::template run<Threads, Cluster>(ty::grid(1), Sorts<S, A, Descending, K>{}, x.view(),
                                            values.view(), positions.view());
    const int count = K > 0 ? std::min(K, length) : length;
    EXPECT_TRUE(
        values.holds([&](const At& at) { return at[A] < count ? x(source(at)) : untouched; }));
    EXPECT_TRUE(positions.holds([&](const At& at) {
      return at[A] < count ? static_cast<double>(source(at)[A]) : untouched;
    }));
  }
}

TYPED_TEST(Sort, IsStableWithNanGreatest) {
  check_sort<TypeParam, float, ty::Shape<3, 200>, 1, false, 0, 96>();
  check_sort<TypeParam, ty::half, ty::Shape<16, 5>, 0, true, 0, 32>();
  check_sort<TypeParam, int64, ty::Shape<2, 40>, 1, true, 0, 64, 2>();
}

TYPED_TEST(Sort, TopKTakesTiesFromTheLowerPosition) {
  check_sort<TypeParam, float, ty::Shape<2, 300>, 1, true, 5, 64>();
  check_sort<TypeParam, ty::bfloat16, ty::Shape<8, 9>, 0, true, 6, 32>();
  check_sort<TypeParam, double, ty::Shape<1, 1100>, 1, true, 3, 64>();
  check_sort<TypeParam, ty::uint8, ty::Shape<3, 12>, 1, true, 10, 32>();
}

}  // namespace
