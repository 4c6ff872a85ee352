// Tile loads and stores through transform chains, at each vector width.
#include <tilery/layout.hpp>
#include <tilery/transform.hpp>

#include "support/backends.hpp"

namespace {

namespace ty = tilery;
using support::Buffer;
using support::holds;
using namespace ty::transform;

TILERY_BACKEND_SUITE(ChainView);

struct CopyTiles {
  TILERY_KERNEL void operator()(auto block, auto from, auto to) const {
    block.store(to, block.load(from, ty::shape<4, 32>, block.id(0), block.id(1)), block.id(0),
                block.id(1));
  }
};

/// Gathers through the chain into a dense matrix, then scatters that into fresh memory.
template <class Backend, class Chain>
void check_both_ways(const Chain& chain, ty::int64 span, int misalignment) {
  const ty::int64 rows = ty::get<0>(chain.lengths());
  const ty::int64 cols = ty::get<1>(chain.lengths());
  const auto grid = ty::grid((rows + 3) / 4, (cols + 31) / 32);
  Buffer<ty::half> source(span + misalignment);
  Buffer<ty::half> dense(rows * cols, -1);
  Buffer<ty::half> target(source.size(), -1);
  source.randomise(1, 2000);

  std::vector<double> gathered(dense.size(), 0);
  std::vector<double> scattered(target.size(), -1);
  for (ty::int64 i = 0; i < dense.size(); ++i) {
    const Location at = chain.locate(i / cols, i % cols);
    if (!at.valid) continue;
    gathered[i] = scattered[misalignment + at.offset] = source.at(misalignment + at.offset);
  }

  const auto matrix = ty::view(dense.data(), rows, cols);
  Backend::run(grid, CopyTiles{}, ty::view(source.data() + misalignment, chain), matrix);
  EXPECT_TRUE(holds(dense, [&](ty::int64 i) { return gathered[i]; }));
  Backend::run(grid, CopyTiles{}, matrix, ty::view(target.data() + misalignment, chain));
  EXPECT_TRUE(holds(target, [&](ty::int64 i) { return scattered[i]; }));
}

TYPED_TEST(ChainView, BordersReadAsZeroAndAreNeverWritten) {
  for (const int run : {3, 6, 12, 24}) {
    for (const int border : {0, 1, 8}) {
      for (const int misalignment : {0, 1}) {
        SCOPED_TRACE(testing::Message() << run << " " << border << " " << misalignment);
        const auto gapped = embed(ty::make_tuple(5, 4, run), ty::make_tuple(2 * run, 10 * run, 1));
        const auto view = chain(beside(pad(5, 1, 1), pad(4 * run, border, border)),
                                beside(pass_through(5), merge(4, run)), gapped);
        check_both_ways<TypeParam>(view, 39 * run, misalignment);
      }
    }
  }
}

struct OffsetOfTile {
  TILERY_KERNEL void operator()(auto block, auto y, int rows, int pitch) const {
    const auto matrix = ty::make_layout(ty::make_tuple(rows, 64), ty::make_tuple(pitch, ty::_1{}));
    const auto tiles = ty::zipped_divide(matrix, ty::make_tuple(ty::_4{}, ty::_16{}));
    block.store(y, block.load(y, ty::shape<1>, block.id(0)) + int(tiles(5, block.id(0))),
                block.id(0));
  }
};

TYPED_TEST(ChainView, TheLayoutAlgebraRunsInAKernel) {
  Buffer<int> y(12);
  TypeParam::run(ty::grid(12), OffsetOfTile{}, ty::view(y.data(), 12), 10, 100);
  EXPECT_TRUE(holds(y, [](ty::int64 i) { return 101 + i % 3 * 400 + i / 3 * 16; }));
}

}  // namespace
