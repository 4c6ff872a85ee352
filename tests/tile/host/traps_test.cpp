// Broken rules and the checked mode. A trap ends a CUDA context, so these run on the host alone.
#include "support/arrays.hpp"
#include "support/errors.hpp"

namespace {

using namespace support;
using ty::test::throws;

TILERY_BACKEND_SUITE(Traps);

const std::vector<std::string> rules{"assertion failed: rule != 0",
                                     "assignment changes which elements of a tile are valid",
                                     "read: the coordinate lies outside the view",
                                     "extract: the index lies outside the tile",
                                     "a grid has dimensions 0, 1 and 2",
                                     "the view has no such axis"};

struct BreakRule {
  void operator()(auto block, auto x, int rule) const {
    auto tile = block.load(x, ty::shape<8>, 0);
    TILERY_ASSERT(rule != 0);
    if (rule == 1) tile += block.load(x, ty::shape<8>, 1);
    if (rule == 2) block.read(x, 12);
    if (rule == 3) ty::extract(tile, ty::shape<4>, int64{1} << 32);
    if (rule == 4) block.id(3);
    if (rule == 5) x.extent(1);
  }
};

TYPED_TEST(Traps, EachNamesItsRule) {
  Array<float, 1> x({12});
  const auto run = [&](int rule) {
    TypeParam::template run<32>(ty::grid(2), BreakRule{}, x.view(), rule);
  };
  for (int rule = 0; rule < std::ssize(rules); ++rule)
    EXPECT_TRUE(throws([&] { run(rule); }, rules[rule]));
  EXPECT_NO_THROW(run(-1));
}

struct Hoard {
  void operator()(auto block, auto x) const {
    const auto kept = block.load(x, 0, 0);
    for (int i = 0; i < 2; ++i) block.load(x, i, 0);
  }
};

TEST(Traps, KeepingAPipelinedTileTooLongIsNoDeadlock) {
  Array<float, 2> x({8, 8});
  const auto tiles = ty::pipelined(ty::partition(x.view(), ty::shape<8, 8>));
  EXPECT_TRUE(throws([&] { Emulated::run<0, 0, 2>(ty::grid(1), Hoard{}, tiles); },
                     "keeps a pipelined tile"));
  EXPECT_NO_THROW((Emulated::run<0, 0, 3>(ty::grid(1), Hoard{}, tiles)));
}

TEST(Traps, BadViewsAndGrids) {
  alignas(16) float data[16] = {};
  EXPECT_TRUE(throws([&] { ty::view(+data, 2, -1); }, "an extent is negative"));
  EXPECT_TRUE(throws([&] { ty::aligned<4>(ty::view(data + 1, 4)); }, "aligned<N>"));
  EXPECT_TRUE(throws([&] { ty::aligned<4>(ty::view(+data, 2, 6)); }, "aligned<N>"));
  EXPECT_TRUE(throws([&] { ty::divisible<4>(ty::view(+data, 4, 2)); }, "divisible<N>"));
  EXPECT_TRUE(throws([] { ty::grid(-1); }, "a count is negative"));
  EXPECT_TRUE(throws([] { ty::grid(1, 65536); }, "the limits are"));
}

TEST(Checked, NamesBothBlocksThatStoreToAnElement) {
  Array<int, 2> y({2, 20});
  const auto run = [&](int step, bool scatter) {
    const auto kernel = [=](auto block, auto view) {
      const auto column = block.iota(ty::shape<4>) + step * block.id(1);
      block.store_at(view, column, 0, 4 * block.id(1));
      if (scatter) block.scatter(view, column, 1, column);
      if (!scatter) block.store_at(view, column, 1, step * block.id(1));
      block.store_at(view, column, 0, 4 * block.id(1));
      block.atomic_add(view, column, 0, 4);
    };
    ty::launch(ty::cpu.checked(), ty::grid(1, 3), kernel, y.view());
  };
  for (const bool scatter : {false, true}) {
    EXPECT_NO_THROW(run(4, scatter));
    EXPECT_TRUE(throws([&] { run(3, scatter); },
                       "block (0,1,0): store to (1,3), which block (0,0,0) has also stored to"));
  }
}

TEST(Checked, NamesAnIndexOutOfRange) {
  Array<int, 1> x({10});
  const auto run = [&](ty::CpuTarget target, int operation) {
    const auto kernel = [=](auto block, auto view) {
      const auto index = block.iota(ty::shape<4>) + 4 * block.id(0);
      if (operation == 0) block.gather(view, index);
      if (operation == 1) block.scatter(view, index, index);
      if (operation == 2) block.atomic_max(view, 1, index);
      if (operation == 3) block.gather(view, index, ty::outside(0));
    };
    ty::launch(target, ty::grid(3), kernel, x.view());
  };
  int operation = 0;
  for (const std::string name : {"gather", "scatter", "atomic"}) {
    EXPECT_NO_THROW(run(ty::cpu, operation));
    EXPECT_TRUE(throws([&] { run(ty::cpu.checked(), operation); },
                       "block (2,0,0): " + name + " at (10), outside a view of extents (10)"));
    ++operation;
  }
  EXPECT_NO_THROW(run(ty::cpu.checked(), 3));
}

}  // namespace
