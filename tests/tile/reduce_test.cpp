// The built-in reductions, along every kind of digit and on every kind of ragged tile.
#include "windows.hpp"

namespace {

using namespace support;
using ty::Shape;

TILERY_BACKEND_SUITE(Reduce);

/// Puts each reduction in its own place along the axis.
template <class S, int A>
struct Reductions {
  TILERY_KERNEL void operator()(auto block, auto x, auto y, Index origin, Index to) const {
    const auto tile = load_at<S>(block, x, origin);
    const auto put = [&](const auto& result) {
      store_at(block, y, result, to);
      ++to.at[A];
    };
    put(ty::sum(tile, ty::axis<A>));
    put(ty::max(tile, ty::axis<A - S::rank>));
    put(ty::argmin(tile, ty::axis<A>));
  }
};

template <class S, int A>
struct OtherReductions {
  TILERY_KERNEL void operator()(auto block, auto x, auto y, Index origin, Index to) const {
    const auto tile = load_at<S>(block, x, origin);
    const auto put = [&](const auto& result) {
      store_at(block, y, result, to);
      ++to.at[A];
    };
    put(ty::prod(tile, ty::axis<A>));
    put(ty::min(tile, ty::axis<A>));
    put(ty::argmax(tile, ty::axis<A>));
    put(ty::nanargmax(tile, ty::axis<A>));
    put(ty::nanargmin(tile, ty::axis<A>));
    put(ty::any(tile, ty::axis<A>));
    put(ty::all(tile, ty::axis<A>));
  }
};

/// Every reduction of one line, in the order of the two kernels above.
struct Oracle {
  double results[10];

  Oracle(double lowest, double highest) : results{0, lowest, 0, 1, highest, 0, 0, 0, 0, 1} {}

  void add(double x, int position) {
    auto& [sum, max, argmin, prod, min, argmax, nanargmax, nanargmin, any, all] = results;
    if (first_) argmin = argmax = nanargmax = nanargmin = position;
    first_ = false;
    if (!std::isnan(min) && !(x >= min)) min = x, argmin = position;
    if (!std::isnan(max) && !(x <= max)) max = x, argmax = position;
    if (!std::isnan(x) && !(x >= least_)) least_ = x, nanargmin = position;
    if (!std::isnan(x) && !(x <= most_)) most_ = x, nanargmax = position;
    sum += x;
    prod *= x;
    any = any != 0 || x != 0;
    all = all != 0 && x != 0;
  }

 private:
  bool first_ = true;
  double least_ = not_a_number;
  double most_ = not_a_number;
};

template <class Backend, class T, class S, int A, int Threads = 0, int Cluster = 0,
          bool Others = false>
void check_reductions(const std::vector<Values>& inputs = {noise(-90, -1)}) {
  using Wide = ty::detail::Widened<T>;
  const At tile = extents_of(S{});
  At extents = tile;
  extents[A] = Others ? 7 : 3;
  for (const Values& input : inputs) {
    for (const Window& window : windows(S::rank, tile)) {
      Array<T, S::rank> x(window.extents, input);
      Array<double, S::rank> y(extents);
      Backend::template run<Threads, Cluster>(
          ty::grid(1), std::conditional_t<Others, OtherReductions<S, A>, Reductions<S, A>>{},
          x.view(), y.view(), Index(window.origin), Index({}));
      ASSERT_TRUE(y.holds([&](At point) {
        if (!window.has(point, A)) return untouched;
        const int64 which = point[A] + (Others ? 3 : 0);
        Oracle oracle(ty::detail::lowest<Wide>(), ty::detail::highest<Wide>());
        for (point[A] = 0; point[A] < tile[A]; ++point[A]) {
          if (window.has(point))
            oracle.add(x(window.coordinate(point)), static_cast<int>(point[A]));
        }
        return oracle.results[which];
      })) << window
          << ", input " << &input - inputs.data();
    }
  }
}

/// Small enough for exact products, with ties, NaN and nothing but infinities.
std::vector<Values> special_values() {
  const auto among = [](std::vector<double> choices) {
    const Values pick = noise(0, static_cast<int>(choices.size()) - 1);
    return [=](const At& at) { return choices[static_cast<int>(pick(at))]; };
  };
  std::vector<double> rare(60, 1);
  rare.insert(rare.end(), {2, -1, 0.5, 0, not_a_number});
  return {among(rare),
          among({1, -1}),
          among({not_a_number, -infinity}),
          constant(not_a_number),
          constant(-infinity),
          constant(infinity),
          constant(0)};
}

TYPED_TEST(Reduce, OneElement) { check_reductions<TypeParam, float, Shape<1>, 0, 32>(); }
TYPED_TEST(Reduce, AcrossWarps) { check_reductions<TypeParam, float, Shape<1000>, 0>(); }
TYPED_TEST(Reduce, ShortRows) { check_reductions<TypeParam, ty::bfloat16, Shape<37, 17>, 1, 96>(); }
TYPED_TEST(Reduce, Columns) { check_reductions<TypeParam, ty::half, Shape<37, 24>, 0, 256>(); }
TYPED_TEST(Reduce, AcrossACluster) {
  check_reductions<TypeParam, float, Shape<2, 1500>, 1, 64, 4>();
}
TYPED_TEST(Reduce, ColumnsAcrossACluster) {
  check_reductions<TypeParam, int, Shape<50, 8>, 0, 32, 3>();
}
TYPED_TEST(Reduce, ManyPeers) { check_reductions<TypeParam, ty::int8, Shape<3000>, 0, 512>(); }
TYPED_TEST(Reduce, MiddleOfThree) { check_reductions<TypeParam, double, Shape<3, 10, 6>, 1>(); }
TYPED_TEST(Reduce, FirstOfFour) { check_reductions<TypeParam, int64, Shape<5, 2, 3, 4>, 0, 96>(); }
TYPED_TEST(Reduce, ThirdOfFour) {
  check_reductions<TypeParam, ty::float8_e4m3fn, Shape<2, 3, 9, 8>, 2, 32>();
}
TYPED_TEST(Reduce, Unsigned) {
  check_reductions<TypeParam, ty::uint16, Shape<3, 70>, 1, 32>({noise(60000, 65535)});
}
TYPED_TEST(Reduce, Bool) {
  check_reductions<TypeParam, bool, Shape<3, 70>, 1, 32>({noise(0, 1), constant(1)});
}
TYPED_TEST(Reduce, SpecialValues) {
  check_reductions<TypeParam, float, Shape<3, 150>, 1, 64>(special_values());
}
TYPED_TEST(Reduce, OthersAlongRows) {
  check_reductions<TypeParam, float, Shape<3, 150>, 1, 64, 1, true>(special_values());
}
TYPED_TEST(Reduce, OthersAlongColumns) {
  check_reductions<TypeParam, ty::half, Shape<21, 20>, 0, 64, 1, true>(special_values());
}
TYPED_TEST(Reduce, OthersOfIntegers) {
  check_reductions<TypeParam, ty::int8, Shape<4, 7>, 1, 32, 1, true>(
      {noise(-9, 9), constant(-128), constant(127)});
}

}  // namespace
