// Operations that move elements: permute, reshape, extract, concatenate and broadcast.
#include "windows.hpp"

namespace {

using namespace support;
using ty::Shape;

TILERY_BACKEND_SUITE(Rearrange);

template <class S, int... Order>
struct Permute {
  TILERY_KERNEL void operator()(auto block, auto x, auto y, Index origin, Index to) const {
    const auto turned = ty::permute<Order...>(load_at<S>(block, x, origin));
    // Adding to a tile of the default spread moves the elements between threads.
    store_at(block, y, block.full(turned.shape(), 0.0) + turned, to);
  }
};

template <class Backend, class T, class S, int Threads, int Cluster, int... Order>
void check_permute() {
  const At tile = extents_of(S{});
  for (const Window& window : windows(S::rank, tile)) {
    Array<T, S::rank> x(window.extents, noise(-99, 90));
    Array<T, S::rank> y(extents_of(Shape<S::extent(Order)...>{}));
    Backend::template run<Threads, Cluster>(ty::grid(1), Permute<S, Order...>{}, x.view(), y.view(),
                                            Index(window.origin), Index({}));
    ASSERT_TRUE(y.holds([&](const At& at) {
      At point{};
      int a = 0;
      ((point[Order] = at[a++]), ...);
      return window.has(point) ? x(window.coordinate(point)) : untouched;
    })) << window;
  }
}

TYPED_TEST(Rearrange, PermuteSquare) {
  check_permute<TypeParam, ty::half, Shape<32, 32>, 128, 1, 1, 0>();
}
TYPED_TEST(Rearrange, PermuteOdd) {
  check_permute<TypeParam, ty::int8, Shape<19, 36>, 96, 1, 1, 0>();
}
TYPED_TEST(Rearrange, PermuteInRounds) {
  check_permute<TypeParam, double, Shape<64, 128>, 256, 1, 1, 0>();
}
TYPED_TEST(Rearrange, PermuteOddInRounds) {
  check_permute<TypeParam, double, Shape<70, 62>, 256, 1, 1, 0>();
}
TYPED_TEST(Rearrange, PermuteInACluster) {
  check_permute<TypeParam, float, Shape<6, 5, 12>, 32, 2, 2, 0, 1>();
}
TYPED_TEST(Rearrange, PermuteFourAxes) {
  check_permute<TypeParam, ty::int16, Shape<2, 3, 4, 5>, 32, 1, 1, 3, 0, 2>();
}

template <class From, class To>
struct Reshape {
  TILERY_KERNEL void operator()(auto block, auto x, auto y, Index zero) const {
    store_at(block, y, ty::reshape(ty::fill(load_at<From>(block, x, zero), 0), To{}), zero);
  }
};

template <class Backend, class T, class From, class To, int Threads = 0, int Cluster = 0>
void check_reshape() {
  Array<T, From::rank> x(extents_of(From{}), noise(0, 90));
  Array<T, To::rank> y(extents_of(To{}));
  Backend::template run<Threads, Cluster>(ty::grid(1), Reshape<From, To>{}, x.view(), y.view(),
                                          Index({}));
  std::vector<double> flat;
  for_each(From::rank, extents_of(From{}), [&](const At& at) { flat.push_back(x(at)); });
  EXPECT_TRUE(y.holds([&](const At& at) { return flat[y.offset(at)]; }));
}

TYPED_TEST(Rearrange, Reshape) {
  check_reshape<TypeParam, ty::bfloat16, Shape<1024>, Shape<4, 8, 32>>();
  check_reshape<TypeParam, ty::uint8, Shape<6, 20>, Shape<5, 2, 3, 4>, 96>();
  check_reshape<TypeParam, bool, Shape<3, 5, 7>, Shape<105>, 32, 2>();
  check_reshape<TypeParam, float, Shape<1, 9, 1>, Shape<9, 1>, 32>();
}

template <class S, class Part>
struct Extract {
  TILERY_KERNEL void operator()(auto block, auto x, auto y, Index origin) const {
    const auto tile = load_at<S>(block, x, origin);
    for (int i = 0; i < S::extent(0) / Part::extent(0); ++i) {
      for (int j = 0; j < S::extent(1) / Part::extent(1); ++j) {
        block.store(y, ty::extract(tile, Part{}, i, j), i, j);
      }
    }
  }
};

template <class Backend, class T, class S, class Part, int Threads = 0, int Cluster = 0>
void check_extract() {
  for (const Window& window : windows(2, extents_of(S{}))) {
    Array<T, 2> x(window.extents, noise(-99, 90));
    Array<T, 2> y(extents_of(S{}));
    Backend::template run<Threads, Cluster>(ty::grid(1), Extract<S, Part>{}, x.view(), y.view(),
                                            Index(window.origin));
    ASSERT_TRUE(y.holds([&](const At& at) {
      return window.has(at) ? x(window.coordinate(at)) : untouched;
    })) << window;
  }
}

TYPED_TEST(Rearrange, ExtractKeepsValidity) {
  check_extract<TypeParam, ty::half, Shape<8, 64>, Shape<4, 16>>();
  check_extract<TypeParam, int, Shape<6, 20>, Shape<2, 10>, 32, 2>();
  check_extract<TypeParam, float, Shape<4, 8>, Shape<4, 1>, 96>();
  check_extract<TypeParam, double, Shape<128, 64>, Shape<64, 32>, 256>();
}

TYPED_TEST(Rearrange, ExtractInsideAWarp) {
  check_extract<TypeParam, ty::bfloat16, Shape<8, 64>, Shape<2, 4>, 32>();
  check_extract<TypeParam, double, Shape<16, 32>, Shape<16, 1>, 64>();
  check_extract<TypeParam, ty::int8, Shape<6, 48>, Shape<6, 16>, 32>();
}

template <class First, class Second, int A>
struct Concatenate {
  TILERY_KERNEL void operator()(auto block, auto x, auto y) const {
    const auto first = block.load(x, First{}, 0, 0, ty::outside(0));
    const auto second = block.load_at(x, Second{}, A == 0 ? First::extent(0) : 0,
                                      A == 1 ? First::extent(1) : 0, ty::outside(0));
    block.store(y, ty::concatenate(first, second, ty::axis<A>), 0, 0);
  }
};

template <class Backend, class T, class First, class Second, int A, int Threads = 0>
void check_concatenate() {
  At extents = extents_of(First{});
  extents[A] += Second::extent(A);
  Array<T, 2> x(extents, noise(-99, 90));
  Array<T, 2> y(extents);
  Backend::template run<Threads>(ty::grid(1), Concatenate<First, Second, A>{}, x.view(), y.view());
  EXPECT_TRUE(y.holds([&](const At& at) { return x(at); }));
}

TYPED_TEST(Rearrange, Concatenate) {
  check_concatenate<TypeParam, ty::half, Shape<8, 32>, Shape<8, 32>, 1>();
  check_concatenate<TypeParam, ty::int8, Shape<5, 3>, Shape<5, 16>, 1, 32>();
  check_concatenate<TypeParam, float, Shape<3, 8>, Shape<5, 8>, 0, 96>();
  check_concatenate<TypeParam, int, Shape<2, 1>, Shape<1, 1>, 0, 32>();
}

struct Outer {
  TILERY_KERNEL void operator()(auto block, auto x, auto y, int row) const {
    const auto down = ty::reshape(block.load(x, ty::shape<6>, row, 0), ty::shape<6, 1, 1>);
    const auto across = ty::broadcast(block.load(x, ty::shape<1, 40>, 1, 0), ty::shape<3, 40>);
    block.store(y, down * across + block.iota(ty::shape<3, 1>, ty::axis<0>), 0, 0, 0);
  }
};

TYPED_TEST(Rearrange, BroadcastWidensValidity) {
  for (const auto& [rows, cols, row] : {std::tuple{2, 40, 0}, {2, 5, 0}, {1, 40, 0}, {2, 40, 2}}) {
    Array<int, 2> x({rows, cols}, noise(-9, 9));
    Array<int, 3> y({6, 3, 40});
    TypeParam::template run<96>(ty::grid(1), Outer{}, x.view(), y.view(), row);
    const int valid = rows == 2 && row == 0 ? cols : 0;
    EXPECT_TRUE(y.holds([&](const At& at) {
      return at[0] < valid && at[2] < valid ? x({0, at[0]}) * x({1, at[2]}) + at[1] : untouched;
    }));
  }
}

}  // namespace
