// The SIMD adapter's loops, at every length around a vector's. Each array has its exact size, so a
// sanitizer sees any access past its end.

#include <numeric>

#include <tilery/math/functions.hpp>
#include <tilery/tile/cpu/simd.hpp>
#include <tilery/tile/cpu/simd_matmul.hpp>

#include "math/paths.hpp"

namespace tilery::test {
namespace {

namespace fn = detail::fn;
namespace simd = detail::simd;

template <class F>
void expect_same_in_body_and_tail() {
  const std::vector<float> in = samples<float>(2001);
  std::vector<float> together(in.size());
  simd::map(F{}, std::ssize(in), together.data(), in.data());
  for (std::size_t i = 0; i < in.size(); ++i) {
    float alone[2] = {0, 7};
    simd::map(F{}, 1, +alone, &in[i]);
    ASSERT_PRED2(identical, alone[0], together[i]) << in[i] << " in " << __PRETTY_FUNCTION__;
    ASSERT_EQ(alone[1], 7);
  }
}

TEST(Simd, AResultDoesNotDependOnItsNeighbours) {
  []<class... F>(F...) { (expect_same_in_body_and_tail<F>(), ...); }(
      fn::Exp{}, fn::Expm1{}, fn::Log{}, fn::Log1p{}, fn::Tanh{}, fn::Erf{}, fn::Gelu{}, fn::Sin{},
      fn::Cos{});
}

template <class T>
void expect_one_rounding() {
  constexpr T step = std::numeric_limits<T>::epsilon();
  const T above_one = 1 + step;
  T result = 0;
  simd::map(fn::Fma{}, 1, &result, &above_one, simd::Splat<T>{1 - step}, simd::Splat<T>{-1});
  EXPECT_EQ(result, -step * step);
}

TEST(Simd, FmaRoundsOnce) {
  expect_one_rounding<float>();
  expect_one_rounding<double>();
}

TEST(Simd, MapsAnyCallableOverArraysAndSplats) {
  for (int n = 0; n < 140; ++n) {
    std::vector<int16> in(n);
    std::iota(in.begin(), in.end(), 0);
    std::vector<double> out(n);
    simd::map([](auto x, auto y) { return x % 2 == 0 ? y : x; }, n, out.data(), in.data(),
              simd::Splat<float>{0.5});
    for (int i = 0; i < n; ++i) ASSERT_EQ(out[i], i % 2 == 0 ? 0.5 : i);
  }
}

template <class Narrow>
void expect_converts_as_scalars_do() {
  const std::vector<float> in = samples<float>(20003);
  std::vector<Narrow> narrow(in.size());
  std::vector<float> wide(in.size());
  simd::convert(std::ssize(in), narrow.data(), in.data());
  simd::convert(std::ssize(in), wide.data(), narrow.data());
  for (std::size_t i = 0; i < in.size(); ++i) {
    ASSERT_PRED2(identical, wide[i], static_cast<float>(narrow[i]));
    ASSERT_PRED2(identical, wide[i], static_cast<float>(Narrow(in[i]))) << in[i];
  }
}

TEST(Simd, ConvertsAsScalarsDo) {
  expect_converts_as_scalars_do<half>();
  expect_converts_as_scalars_do<bfloat16>();
}

TEST(Simd, FoldsEachElementOnce) {
  for (int n = 0; n < 4500; n += n < 140 ? 1 : 331) {
    std::vector<float> reals(n);
    std::vector<int64> integers(n);
    std::iota(reals.begin(), reals.end(), 1);
    std::iota(integers.begin(), integers.end(), 1);
    ASSERT_EQ(simd::fold(fn::Add{}, 0.0F, n, reals.data()), n * (n + 1) / 2);
    ASSERT_EQ(simd::fold(fn::Add{}, int64{0}, n, integers.data()), n * (n + 1) / 2);
    ASSERT_EQ(simd::fold(fn::Minimum{}, 9.0F, n, reals.data()), n == 0 ? 9 : 1);
    if (n == 0) continue;
    reals[n * 2 / 3] = NAN;
    ASSERT_TRUE(std::isnan(simd::fold(fn::Maximum{}, 0.0F, n, reals.data())));
  }
}

TEST(Simd, ALongSumStaysAccurate) {
  const std::vector<float> tenths(5'000'001, 0.1F);
  const double exact = 0.1F * static_cast<double>(tenths.size());
  EXPECT_NEAR(simd::fold(fn::Add{}, 0.0F, std::ssize(tenths), tenths.data()), exact, 1e-5 * exact);
}

TEST(Simd, CopiesExactlyItsBytes) {
  for (int n = 0; n < 140; ++n) {
    std::vector<uint8> in(n + 1);
    std::iota(in.begin(), in.end(), 1);
    std::vector<uint8> out(n + 2);
    simd::copy(n, out.data() + 1, in.data() + 1);
    for (int i = 0; i < n + 2; ++i) ASSERT_EQ(out[i], i == 0 || i > n ? 0 : in[i]) << n;
  }
}

template <class T>
void expect_transposes() {
  for (const int rows : {1, 3, 5, 16, 21, 77}) {
    for (const int cols : {2, 8, 35}) {
      std::vector<T> in(rows * cols);
      std::iota(in.begin(), in.end(), 1);
      std::vector<T> out(cols * (rows + 1));
      simd::transpose(rows, cols, out.data(), rows + 1, in.data(), cols);
      for (int i = 0; i < std::ssize(out); ++i) {
        const int row = i % (rows + 1);
        ASSERT_EQ(out[i], row == rows ? 0 : in[row * cols + i / (rows + 1)]);
      }
    }
  }
}

TEST(Simd, Transposes) {
  expect_transposes<uint8>();
  expect_transposes<int16>();
  expect_transposes<float>();
  expect_transposes<double>();
}

template <class T>
void expect_multiplies(int m, int n, int k) {
  const int ldc = n + 1;
  std::vector<T> a(m * k);
  std::vector<T> b(k * n);
  for (int i = 0; i < m * k; ++i) a[i] = i % 7 - 3;
  for (int i = 0; i < k * n; ++i) b[i] = i % 11 - 4;
  std::vector<T> c(m * ldc, 1);
  std::vector<T> expected = c;
  for (int i = 0; i < m * n * k; ++i)
    expected[i / k / n * ldc + i / k % n] += a[i / k / n * k + i % k] * b[i % k * n + i / k % n];
  simd::matmul(m, n, k, c.data(), ldc, a.data(), k, b.data(), n);
  EXPECT_EQ(c, expected) << m << "x" << n << "x" << k;
}

TEST(Simd, MultipliesMatricesOfAnySize) {
  for (const auto [m, n, k] : {std::array{1, 1, 1}, {4, 5, 0}, {6, 64, 8}, {15, 71, 600}}) {
    expect_multiplies<float>(m, n, k);
    expect_multiplies<double>(m, n, k);
    expect_multiplies<int32>(m, n, k);
  }
}

}  // namespace
}  // namespace tilery::test
