// A checked CPU launch refuses what would trap, hang or race in a GPU's pipeline.
#include "support/arrays.hpp"
#include "support/errors.hpp"

namespace {

using namespace support;
using ty::test::throws;

class PipelineRules : public testing::Test {
 protected:
  Array<float, 2> x{{64, 8}, constant(1)};
  Array<float, 2> y{{64, 8}};

  static auto tiles(Array<float, 2>& array) {
    return ty::partition(array.view(), ty::shape<16, 8>);
  }

  /// Gives an action for `throws`.
  static auto checked(int64 blocks, auto kernel, auto... arguments) {
    return
        [=] { ty::launch(ty::cpu.checked(ty::stages<2>), ty::grid(blocks), kernel, arguments...); };
  }
};

TEST_F(PipelineRules, AStageCannotBeHeldTooLong) {
  const auto keeps = [](auto block, auto in, int more) {
    const auto kept = [&] { return ty::transpose(block.load(in, 0, 0)); }();
    for (int i = 0; i < more; ++i) block.load(in, i, 0);
  };
  checked(2, keeps, ty::pipelined(tiles(x)), 1)();
  EXPECT_TRUE(throws(checked(1, keeps, ty::pipelined(tiles(x)), 2), "keeps a pipelined tile"));
  checked(1, keeps, ty::pipelined(tiles(x), ty::stages<3>), 2)();
}

TEST_F(PipelineRules, ARunningProductHoldsItsStages) {
  const auto sums = [](auto block, auto in, bool waits) {
    auto sum =
        ty::async_mma(block.load(in, 0, 0), block.full(ty::shape<8, 8>, 1.0F), ty::from_zero);
    if (waits) sum.wait();
    block.load(in, 1, 0);
  };
  checked(1, sums, ty::pipelined(tiles(x), ty::stages<1>), true)();
  EXPECT_TRUE(throws(checked(1, sums, ty::pipelined(tiles(x), ty::stages<1>), false), "keeps a"));
}

TEST_F(PipelineRules, ABranchOnValuesCannotLoadFromAPipeline) {
  const auto branches = [](auto block, auto in, float least) {
    ty::when(ty::all(block.load(in, 0, 0) > least), [&] { block.load(in, 1, 0); });
  };
  EXPECT_TRUE(throws(checked(1, branches, ty::pipelined(tiles(x)), 0.0F), "inside ty::when"));
  checked(1, branches, ty::pipelined(tiles(x)), 2.0F)();
}

struct StartsEarly {
  static constexpr bool starts_early = true;

  void operator()(auto block, auto in, auto out, bool waits) const {
    const auto tile = block.load(in, 0, 0);
    if (waits) block.wait_for_previous_kernel();
    block.store(out, tile, 0, 0);
  }
};

TEST_F(PipelineRules, AKernelThatStartsEarlyWaitsBeforeItStores) {
  checked(1, StartsEarly{}, tiles(x), y.view(), true)();
  EXPECT_TRUE(throws(checked(1, StartsEarly{}, tiles(x), y.view(), false), "before wait_for_prev"));
}

TEST_F(PipelineRules, WhatIsReadAheadCannotBeWritten) {
  const auto moves = [](auto block, auto in, auto out, int from, int to) {
    block.store(out, block.load(in, from, 0), to, 0);
    block.store(out, block.load(in, 3, 0), 2, 0);
  };
  checked(1, moves, ty::pipelined(tiles(x)), x.view(), 0, 1)();
  EXPECT_TRUE(throws(checked(1, moves, ty::pipelined(tiles(x)), x.view(), 0, 0),
                     "store to (0,0), which the kernel both writes"));
  EXPECT_TRUE(throws(checked(1, moves, ty::pipelined(tiles(x)), x.view(), 0, 3), "read at (48,0)"));
  const auto steers = [](auto block, auto /*in*/, auto out) {
    block.atomic_add(out, block.full(ty::shape<1, 1>, block.read(out, 0, 0)), 0, 0);
  };
  checked(1, steers, tiles(x), y.view())();
  EXPECT_TRUE(throws(checked(1, steers, ty::pipelined(tiles(x)), y.view()), "block.read"));
}

TEST_F(PipelineRules, AnOutputIsWrittenOnce) {
  const auto writes = [](auto block, auto in, auto out, int second) {
    for (const int i : {0, second}) block.store(out, block.load(in, 0, 0), i, 0);
  };
  checked(1, writes, ty::pipelined(tiles(x)), ty::pipelined_output(tiles(y)), 1)();
  EXPECT_TRUE(throws(checked(1, writes, ty::pipelined(tiles(x)), ty::pipelined_output(tiles(y)), 0),
                     "pipelined output"));
}

TEST_F(PipelineRules, APairLoadsTheSameTiles) {
  const auto loads = [](auto block, auto in, int sharing) {
    for (int i = 0; i <= block.id(0) / sharing; ++i) block.load(in, i, 0);
  };
  checked(4, loads, ty::multicast(tiles(x)), 2)();
  EXPECT_TRUE(throws(checked(4, loads, ty::multicast(tiles(x)), 3),
                     "block (3,0,0): the two blocks of a pair"));
}

TEST_F(PipelineRules, TheStagesFitInSharedMemory) {
  const auto large = ty::partition(x.view(), ty::shape<256, 64>);
  const auto nothing = [](auto /*block*/, auto /*in*/) {};
  checked(1, nothing, ty::pipelined(large, ty::stages<3>))();
  EXPECT_TRUE(throws(checked(1, nothing, ty::pipelined(large, ty::stages<4>)), "do not fit"));
}

TEST_F(PipelineRules, FencesOnBothSidesOrderTwoBlocksStores) {
  const auto stores = [](auto block, auto out, bool acquires, bool releases) {
    if (acquires) block.fence();
    block.store(out, block.full(ty::shape<1, 1>, 1), 0, 0);
    if (releases) block.fence();
  };
  checked(3, stores, y.view(), true, true)();
  EXPECT_TRUE(throws(checked(2, stores, y.view(), true, false), "has also stored"));
  EXPECT_TRUE(throws(checked(2, stores, y.view(), false, true), "has also stored"));
}

}  // namespace
