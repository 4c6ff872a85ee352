// The code that docs/layouts.md and docs/maths.md show.
#include <gtest/gtest.h>

#include <sstream>

#include <tilery/layout.hpp>
#include <tilery/tile.hpp>
#include <tilery/transform.hpp>

namespace ty = tilery;
using namespace ty::literals;
using ty::_;

namespace {

TEST(LayoutsPage, Layouts) {
  auto shape = ty::make_tuple(ty::make_tuple(1, 2_c), 8, ty::_2{});
  auto layout = ty::make_layout(shape, ty::compact_col_major(shape));
  layout(17);
  layout(1, 3, 0);
  layout(_, 3, _);
  static_assert(sizeof shape == 8);
  EXPECT_EQ((std::ostringstream() << shape).str(), "((1,_2),8,_2)");
  EXPECT_EQ(layout(17), 17);
  EXPECT_EQ(layout(1, 3, 0), 7);
  EXPECT_EQ(layout(_, 3, _)(1, 1), 17);
}

TEST(LayoutsPage, Window) {
  using namespace ty::transform;
  const int images = 2, side = 5, channels = 4, taps = 3, stride = 2, padding = 1, dilation = 1;
  const int outputs = 3;
  auto slide = embed(ty::make_tuple(outputs, taps), ty::make_tuple(stride, dilation));
  auto border = pad(side, padding, padding);
  auto window = chain(
      beside(merge(images, outputs, outputs), merge(taps, taps, channels)),
      permute<0, 1, 3, 2, 4, 5>(beside(pass_through(images), slide, slide, pass_through(channels))),
      beside(pass_through(images), border, border, pass_through(channels)),
      unmerge(images, side, side, channels));
  EXPECT_FALSE(window.valid(0, 0));
  // The middle tap of the middle output is the middle pixel.
  EXPECT_EQ(window.locate(4, 4 * channels).offset, 12 * channels);
}

TEST(MathsPage, Rounding) {
  const auto kernel = [](auto block, auto y) {
    const auto a = block.full(ty::shape<1>, 1.0F), b = block.full(ty::shape<1>, 0x1p-30F);
    auto low = ty::add(a, b, ty::rounding::down);
    auto high = ty::fma(a, b, 1.0F, ty::rounding::up, ty::flush_to_zero);
    block.store(y, high - low, 0);
  };
  float gap = 0;
  ty::launch(ty::cpu, ty::grid(1), kernel, ty::view(&gap, 1));
  EXPECT_EQ(gap, 0x1p-23F);
}

}  // namespace
