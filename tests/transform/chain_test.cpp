// Chains against plain index arithmetic, and their vector widths and cursors by brute force.
#include <gtest/gtest.h>

#include <random>
#include <type_traits>

#include <tilery/layout.hpp>
#include <tilery/transform.hpp>

#include "support/errors.hpp"

namespace tilery::transform {
namespace {

using namespace literals;

constexpr auto tuple(auto... elements) { return tilery::make_tuple(elements...); }

struct Convolution {
  int images, side, channels, taps, stride, padding, dilation;

  constexpr int outputs() const {
    return (side + 2 * padding - dilation * (taps - 1) - 1) / stride + 1;
  }

  /// (image, y, x) by (tap y, tap x, channel), over channels-last images.
  constexpr auto window() const {
    const auto slide = embed(tuple(outputs(), taps), tuple(stride, dilation));
    const auto border = pad(side, padding, padding);
    return chain(beside(merge(images, outputs(), outputs()), merge(taps, taps, channels)),
                 permute<0, 1, 3, 2, 4, 5>(
                     beside(pass_through(images), slide, slide, pass_through(channels))),
                 beside(pass_through(images), border, border, pass_through(channels)),
                 unmerge(images, side, side, channels));
  }
};

static_assert(std::is_trivially_copyable_v<decltype(Convolution{}.window())>);
static_assert(std::is_empty_v<decltype(as_matrix<1>(tuple(2_c, 3_c, 4_c), tuple(1_c, 2_c, 6_c)))>);

TEST(Chain, ExpressesAPaddedStridedDilatedWindow) {
  const Convolution c{2, 7, 3, 3, 2, 2, 2};
  const auto window = c.window();
  const int n = c.outputs();
  ASSERT_EQ(window.lengths(), tuple(2 * n * n, 27));
  for (int row = 0; row < 2 * n * n; ++row) {
    for (int column = 0; column < 27; ++column) {
      const int y = row / n % n * c.stride + column / 9 * c.dilation - c.padding;
      const int x = row % n * c.stride + column / 3 % 3 * c.dilation - c.padding;
      const auto [offset, valid] = window.locate(row, column);
      ASSERT_EQ(valid, 0 <= y && y < 7 && 0 <= x && x < 7);
      ASSERT_EQ(window.valid(row, column), valid);
      ASSERT_TRUE(!valid || offset == ((row / (n * n) * 7 + y) * 7 + x) * 3 + column % 3);
    }
  }
}

TEST(Chain, AsMatrixTakesEveryKindOfLength) {
  using detail::FastDivisor;
  const auto strides = tuple(-100, 1_c, 10);
  const auto plain = as_matrix<1>(tuple(2, 3_c, 4), strides);
  const auto ready = as_matrix<1>(tuple(FastDivisor(2), FastDivisor(3), FastDivisor(4)), strides);
  for (int i = 0; i < 24; ++i) {
    const int offset = i / 12 * -100 + i / 4 % 3 + i % 4 * 10;
    EXPECT_EQ(plain.locate(i / 12, i % 12).offset, offset);
    EXPECT_EQ(ready.locate(tuple(i / 12, i % 12)).offset, offset);
    EXPECT_EQ(ready.upper(offset), tuple(i / 12, i % 12));
    EXPECT_EQ(as_matrix<0>(tuple(2, 3, 4), strides).locate(0, i).offset, offset);
    EXPECT_EQ(as_matrix<3>(tuple(2, 3, 4), strides).locate(i, 0).offset, offset);
  }
}

TEST(Chain, RefusesAStageThatLeavesTheNextOnesLengths) {
  const auto refused = [](auto... stages) {
    return test::throws([&] { chain(stages...); }, "stay inside the next one's lengths");
  };
  EXPECT_TRUE(refused(merge(4, 5), unmerge(5, 4)));
  EXPECT_TRUE(refused(offset(4, 1), pass_through(4)));
  EXPECT_TRUE(refused(offset(4, -1), pass_through(4)));
  EXPECT_TRUE(refused(pad(5, 1, 1), pass_through(4)));
  EXPECT_TRUE(refused(embed(tuple(3), tuple(2)), pass_through(4)));
  EXPECT_TRUE(refused(embed(tuple(3), tuple(-1)), pass_through(4)));
  EXPECT_TRUE(refused(beside(pass_through(2), freeze(4)), unmerge(2, 4)));
  EXPECT_TRUE(refused(chain(merge(4, 8), xor_swizzle(4, 8)), unmerge(4, 7)));
  EXPECT_EQ(chain(merge(0, 5), unmerge(0, 5)).lengths(), tuple(0));
}

TEST(Chain, KeepsVectorsWhereItCan) {
  EXPECT_EQ(chain(unmerge(5, 24)).vector_width(16), 8);
  EXPECT_EQ(chain(unmerge(5, 64)).vector_width(12), 8);
  EXPECT_EQ(chain(embed(tuple(5, 16), tuple(20, 1))).vector_width(16), 4);
  EXPECT_EQ(chain(embed(tuple(1, 16), tuple(7, 1))).vector_width(16), 16);
  EXPECT_EQ(chain(beside(replicate(3), pass_through(32))).vector_width(16), 16);
  EXPECT_EQ(chain(pad(16, 4, 12)).vector_width(16), 4);
  EXPECT_EQ(as_matrix<1>(tuple(3, 5, 8, 1), tuple(160, 16, 1, 3)).vector_width(16), 8);
  EXPECT_EQ((Convolution{2, 7, 32, 3, 2, 1, 1}.window().vector_width(16)), 16);
  EXPECT_EQ(chain(beside(pass_through(8), merge(4, 8)), beside(xor_swizzle(8, 4), pass_through(8)),
                  unmerge(8, 4, 8))
                .vector_width(16),
            8);
}

class RandomChains : public testing::Test {
 protected:
  int below(int n) { return int(random_() % n); }
  /// Mostly even, so that wide vectors are often possible and often just missed.
  int length() { return (1 + below(3)) << below(4); }
  int gap() { return below(2) * length(); }

  /// Calls `check` with chains of rank 2 that put every transform above and below others.
  void for_each_chain(auto check) {
    for (int trial = 0; trial < 600 && !HasFailure(); ++trial) {
      SCOPED_TRACE(trial);
      const int a = 1 + below(3), b = length(), c = length(), p = gap(), q = gap();
      const int power = 1 << below(4);
      const auto strides = tuple(gap() * 4, below(4) == 0 ? 1 : c + gap(), below(6) == 0 ? 2 : 1);
      const auto memory = embed(tuple(a, b, c), strides);
      const auto merged = chain(merge(b, c), unmerge(b, c));
      check(as_matrix<1>(tuple(a, b, c), strides));
      check(chain(permute<1, 0>(as_matrix<2>(tuple(a, b, c), strides))));
      check(chain(beside(pad(a, 1, 0), pad(b * c, p, q)), beside(pass_through(a), merge(b, c)),
                  memory));
      check(chain(beside(freeze(a - 1), pass_through(b), slice(c + p + q, gap() % (c + p), c + p)),
                  beside(pass_through(a), pass_through(b), pad(c, p, q)), memory));
      check(chain(embed(tuple(a, b), tuple(p, 1 + below(2))), pad(a * p + 2 * b, q, gap()),
                  offset(a * p + 2 * b, gap())));
      check(
          chain(beside(merge(a, b), pass_through(c)), beside(replicate(a), unmerge(b, c)), merged));
      check(chain(beside(pass_through(b), merge(power, c)),
                  beside(xor_swizzle(b, power), pass_through(c)), unmerge(b, power, c)));
      check(chain(xor_swizzle(b, power), embed(tuple(b, power), tuple(below(2), below(2)))));
      check(Convolution{a, 5, c, 1 + below(3), 1 + below(2), below(3), 1 + below(2)}.window());
    }
  }

 private:
  std::mt19937 random_{11};
};

TEST_F(RandomChains, VectorWidthIsNeverTooWide) {
  int wide = 0;
  for_each_chain([&](const auto& chain) {
    const int limit = 1 + below(20);
    const int width = chain.vector_width(limit);
    const auto [rows, columns] = chain.lengths();
    ASSERT_TRUE(detail::is_power_of_two(width) && width <= limit && columns % width == 0);
    wide += width > 1 ? 1 : 0;
    for (int64 i = 0; i < rows * columns && width > 1; ++i) {
      const Location first = chain.locate(i / columns, i % columns / width * width);
      const Location here = chain.locate(i / columns, i % columns);
      ASSERT_EQ(here.valid, first.valid);
      ASSERT_TRUE(!here.valid ||
                  (first.offset % width == 0 && here.offset == first.offset + i % width));
    }
  });
  EXPECT_GT(wide, 1000);
}

TEST_F(RandomChains, AMovedCursorEqualsOneMadeAnew) {
  for_each_chain([&](const auto& chain) {
    const auto [rows, columns] = chain.lengths();
    auto cursor = chain.cursor(0, 0);
    for (int move = 0; move < 40; ++move) {
      // Short steps, and jumps to anywhere in or just outside the lengths.
      const auto [i, j] = cursor.upper();
      const auto step = below(3) == 0 ? tuple(below(rows + 2) - 1 - i, below(columns + 4) - 2 - j)
                                      : tuple(int64{below(3) - 1}, int64{below(7) - 2});
      cursor.move(step);
      ASSERT_EQ(cursor.upper(), tuple(i + get<0>(step), j + get<1>(step)));
      ASSERT_EQ(cursor.valid(), chain.valid(cursor.upper()));
      ASSERT_EQ(cursor.lower(), chain.lower(cursor.upper()));
    }
  });
}

}  // namespace
}  // namespace tilery::transform
