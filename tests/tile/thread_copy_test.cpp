// Pipelined loads that threads copy: every size of piece, through strides and through a chain.
#include <tilery/transform.hpp>

#include "support/arrays.hpp"

namespace {

using namespace support;
using namespace ty::transform;
using ty::make_tuple;

TILERY_BACKEND_SUITE(ThreadCopy);

/// Stores whole tiles, so that the zeros outside the view show. They start `back` before it.
struct CopyWhole {
  TILERY_KERNEL void operator()(auto block, auto from, auto to, int back) const {
    constexpr int rows = decltype(from)::shape().extent(0);
    constexpr int columns = decltype(from)::shape().extent(1);
    for (int j = 0; j < to.extent(1) / columns; ++j) {
      auto tile =
          ty::cast<ty::half>(block.load_at(from, block.id(0) * rows - back, j * columns - back));
      tile.valid_ = ty::detail::whole_box(tile.shape());
      block.store(to, tile, block.id(0), j);
    }
  }
};

template <class Backend, int Rows, int Columns, class View>
testing::AssertionResult copies(const View& view, const Values& values, int back = 0) {
  const int64 bands = view.extent(0) / Rows + 1;
  Array<ty::half, 2> to({bands * Rows, (view.extent(1) / Columns + 1) * Columns});
  Backend::template run<128, 0, 1>(ty::grid(bands), CopyWhole{},
                                   ty::pipelined(ty::partition(view, ty::shape<Rows, Columns>)),
                                   to.view(), back);
  return to.holds([&](const At& place) {
    const At at{place[0] - back, place[1] - back};
    const bool inside =
        at[0] >= 0 && at[0] < view.extent(0) && at[1] >= 0 && at[1] < view.extent(1);
    return inside ? values(at) : 0;
  });
}

TYPED_TEST(ThreadCopy, EveryAlignmentAndOrder) {
  struct Case {
    int64 columns;
    Placement place;
  };
  const Values values = noise(1, 2000);
  for (const Case& form :
       {Case{136, {}}, Case{136, {.shift = 4}}, Case{136, {.padding = 2}}, Case{136, {.shift = 1}},
        Case{131, {.padding = 5}}, Case{136, {.strides = {-136, 1}}},
        Case{131, {.strides = {1, 27}}}, Case{136, {.strides = {272, 2}}}}) {
    Array<ty::half, 2> from({27, form.columns}, values, form.place);
    EXPECT_TRUE((copies<TypeParam, 24, 128>(from.strided_view(), values, 8)));
  }
}

/// The 3 by 3 windows of two channels-last images of 9 by 8, with a border of 1.
TYPED_TEST(ThreadCopy, AConvolutionsWindows) {
  for (const auto& [depth, back] : {std::pair{32, 0}, {32, 8}, {4, 0}, {2, 0}, {3, 8}}) {
    const int64 channels = depth;
    const Values values = noise(1, 2000);
    Array<ty::half, 4> images({2, 9, 8, channels}, values);
    const auto slide = [](int64 length) { return embed(make_tuple(length, 3), make_tuple(1, 1)); };
    const auto windows =
        chain(beside(merge(2, 9, 8), merge(3, 3, channels)),
              permute<0, 1, 3, 2, 4, 5>(
                  beside(pass_through(2), slide(9), slide(8), pass_through(channels))),
              beside(pass_through(2), pad(9, 1, 1), pad(8, 1, 1), pass_through(channels)),
              unmerge(2, 9, 8, channels));
    const Values expected = [&](const At& at) {
      const int64 y = at[0] / 8 % 9 + at[1] / channels / 3 - 1;
      const int64 x = at[0] % 8 + at[1] / channels % 3 - 1;
      return y < 0 || y >= 9 || x < 0 || x >= 8 ? 0 : values({at[0] / 72, y, x, at[1] % channels});
    };
    EXPECT_TRUE((copies<TypeParam, 80, 32>(ty::view(images.data(), windows), expected, back)))
        << channels << " channels";
  }
}

/// With a merge below its first stage, it is located piece by piece.
TYPED_TEST(ThreadCopy, AChainThatIsNotSeparable) {
  const Values values = noise(1, 2000);
  Array<ty::half, 3> from({3, 5, 12}, values);
  const auto padded = chain(beside(pad(15, 2, 0), pad(12, 4, 0)),
                            beside(merge(3, 5), pass_through(12)), unmerge(3, 5, 12));
  static_assert(!ty::detail::rules::is_separable<std::remove_cv_t<decltype(padded)>>);
  EXPECT_TRUE((copies<TypeParam, 8, 16>(ty::view(from.data(), padded), [&](const At& at) {
    return at[0] < 2 || at[1] < 4 ? 0 : values({(at[0] - 2) / 5, (at[0] - 2) % 5, at[1] - 4});
  })));
}

TYPED_TEST(ThreadCopy, ABorderBeyond32Bits) {
  const Values values = noise(1, 2000);
  Array<ty::half, 2> from({1, 5}, values);
  constexpr int64 far = int64{1} << 32;
  const auto rows =
      chain(beside(embed(make_tuple(2), make_tuple(far)), pass_through(5)),
            beside(pad(1, 0, far), pass_through(5)), embed(make_tuple(1, 5), make_tuple(0, 1)));
  EXPECT_TRUE((copies<TypeParam, 8, 16>(
      ty::view(from.data(), rows), [&](const At& at) { return at[0] == 0 ? values(at) : 0; })));
}

}  // namespace
