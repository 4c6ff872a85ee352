// What a pipeline does besides its products: multicast, tiles at any row, and stores.
#include "products.hpp"

namespace {

using namespace support;
using ty::bfloat16;

TILERY_BACKEND_SUITE(Pipeline);

/// The rows of `b` start `back` before its tile's. Each result is also read back and doubled.
struct SharedRight {
  TILERY_KERNEL void operator()(auto block, auto a, auto b, auto c, auto twice, int back) const {
    for (int j = 0; j < 2; ++j) {
      auto total = block.accumulator(ty::shape<128, 32>);
      for (int k = 0; k < a.count(1); ++k) {
        const auto left = block.load(a, block.id(0), k);
        total = ty::mma(left, ty::transpose(block.load_at(b, j * 32 - back, k * 16)), total);
      }
      block.store_at(c, total, block.id(0) * 128, j * 32 - back);
      const auto again = block.load_at(c, ty::shape<128, 32>, block.id(0) * 128, j * 32 - back);
      block.store_at(twice, again * 2, block.id(0) * 128, j * 32 - back);
    }
  }
};

template <class Backend>
void check_shared_right(int m, int n, int back, int64 shift, int64 blocks) {
  constexpr int k = 88;
  const Values left = noise(-1, 1);
  const Values right = noise(-1, 1, 1);
  Operand<bfloat16, Plain> a(m, k, left, true);
  Operand<bfloat16, Turned<Plain>> b(k, n, right, shift == 0);
  Array<bfloat16, 2> c({m, n}, constant(untouched), {.shift = shift});
  Array<float, 2> twice({m, n});
  Backend::run(ty::grid(blocks), SharedRight{}, ty::pipelined(a.template tiles<128, 16>()),
               ty::multicast(b.template tiles<16, 32>()), c.view(), twice.view(), back);
  const Values product = product_of(m, n, k, left, right);
  EXPECT_TRUE(c.holds(product)) << m << "x" << n << " from " << -back;
  EXPECT_TRUE(twice.holds([&](const At& at) { return 2 * product(at); }));
}

TYPED_TEST(Pipeline, MulticastTilesAtAnyRowIntoRowsOfAnyAlignment) {
  check_shared_right<TypeParam>(256, 64, 0, 0, 2);
  check_shared_right<TypeParam>(130, 45, 13, 0, 4);
  check_shared_right<TypeParam>(9, 38, 2, 1, 2);
}

/// With `narrow`, the tile is valid only where a load of `a` is, which is less than the output.
struct Outgoing {
  TILERY_KERNEL void operator()(auto block, auto a, auto b, auto c, bool narrow) const {
    for (int j = 0; j < c.count(2); ++j) {
      const auto left = block.load(a, block.id(0), 0);
      const auto product = ty::mma(left, ty::transpose(block.load(b, j, 0)));
      if (narrow) {
        block.store(c, product, 1, block.id(0), j);
      } else {
        block.store(c, ty::fill(product, 0), 1, block.id(0), j);
      }
    }
  }
};

TYPED_TEST(Pipeline, OutputsKeepToTheirViewAndTheTilesValidity) {
  constexpr int m = 150;
  const Values left = noise(-2, 2);
  const Values right = noise(-2, 2, 1);
  for (const int n : {256, 200, 45}) {
    Operand<bfloat16, Plain> a(m, 16, left, true);
    Operand<bfloat16, Turned<Plain>> b(16, n, right, true);
    const Values product = product_of(m, n, 16, left, right);
    for (const bool narrow : {false, true}) {
      Array<ty::half, 3> c({2, m + 9, n}, constant(untouched), {.padding = -n & 15});
      TypeParam::run(ty::grid(2), Outgoing{}, ty::pipelined(a.template tiles<128, 16>()),
                     ty::pipelined(b.template tiles<16, 192>()),
                     ty::pipelined_output(ty::partition(c.view(), ty::shape<128, 192>)), narrow);
      EXPECT_TRUE(c.holds([&](const At& at) {
        if (at[0] == 0 || (narrow && at[1] >= m)) return untouched;
        return at[1] < m ? product({at[1], at[2]}) : 0;
      })) << n
          << " columns" << (narrow ? ", narrow" : "");
    }
  }
}

/// Each block has one step of K.
struct SplitK {
  TILERY_KERNEL void operator()(auto block, auto a, auto b, auto c) const {
    for (int i = 0; i < c.count(0); ++i) {
      const auto left = block.load(a, i, block.id(0));
      block.add(c, ty::mma(left, ty::transpose(block.load(b, 0, block.id(0))), ty::from_zero), i,
                0);
    }
  }
};

TYPED_TEST(Pipeline, BlocksAddToOneOutput) {
  const Values left = noise(-2, 2);
  const Values right = noise(-2, 2, 1);
  for (const int n : {128, 100, 45}) {
    Operand<bfloat16, Plain> a(150, 48, left, true);
    Operand<bfloat16, Turned<Plain>> b(48, n, right, true);
    Array<float, 2> c({150, n}, constant(5));
    TypeParam::run(ty::grid(3), SplitK{}, ty::pipelined(a.template tiles<128, 16>()),
                   ty::pipelined(b.template tiles<16, 128>()),
                   ty::pipelined_output(ty::partition(c.view(), ty::shape<128, 128>)));
    const Values product = product_of(150, n, 48, left, right);
    EXPECT_TRUE(c.holds([&](const At& at) { return product(at) + 5; })) << n << " columns";
  }
}

/// Input i counts 2^i times, so that a tile in the wrong ring shows.
struct WeightedSum {
  TILERY_KERNEL void operator()(auto block, auto y, auto... inputs) const {
    for (int i = 0; i < y.count(0); ++i) {
      auto total = block.full(y.shape(), 0);
      ((total = 2 * total + ty::fill(block.load(inputs, i, 0), 0)), ...);
      block.store(y, total, i, 0);
    }
  }
};

template <class Backend, int... Is>
void check_weighted_sum(std::integer_sequence<int, Is...> /*inputs*/) {
  constexpr int rows = 155;
  Array<int, 2> inputs[] = {Array<int, 2>({rows, 8}, noise(0, 9, Is))...};
  Array<int, 2> y({rows, 8});
  const auto tiles = [](auto& array) { return ty::partition(array.view(), ty::shape<8, 8>); };
  Backend::template run<0, 0, 8>(ty::grid(1), WeightedSum{}, tiles(y),
                                 ty::pipelined(tiles(inputs[Is]))...);
  EXPECT_TRUE(y.holds([&](const At& at) {
    double total = 0;
    for (auto& input : inputs) total = 2 * total + input(at);
    return total;
  })) << sizeof...(Is)
      << " inputs";
}

TYPED_TEST(Pipeline, TakesMoreInputsThanItHasProducerWarps) {
  check_weighted_sum<TypeParam>(std::make_integer_sequence<int, 5>{});
  check_weighted_sum<TypeParam>(std::make_integer_sequence<int, 9>{});
}

/// The transposed copy outlives its variable, while the producers are free to run ahead.
struct KeepsACopy {
  TILERY_KERNEL void operator()(auto block, auto x, auto other, auto y) const {
    for (int i = 0; i < x.count(0); ++i) {
      const auto turned = [&] {
        const auto tile = block.load(x, i, 0);
        return ty::transpose(tile);
      }();
      const auto total = ty::sum(block.load(other, i, 0));
      block.store(y, turned + total, 0, i);
    }
  }
};

TYPED_TEST(Pipeline, ACopyOfALoadedTileKeepsItsStage) {
  Array<float, 2> x({40, 8}, noise(0, 99));
  Array<float, 2> ones({40, 8}, constant(1));
  Array<float, 2> y({8, 40});
  const auto tiles = [](auto& array) {
    return ty::pipelined(ty::partition(array.view(), ty::shape<8, 8>));
  };
  TypeParam::template run<0, 0, 1>(ty::grid(1), KeepsACopy{}, tiles(x), tiles(ones), y.view());
  EXPECT_TRUE(y.holds([&](const At& at) { return x({at[1], at[0]}) + 64; }));
}

#if !defined(__CUDACC__)
TEST(PipelineOnCpu, RefusesAnOddGridForMulticast) {
  EXPECT_THROW(check_shared_right<Cpu>(8, 8, 0, 0, 1), ty::Error);
}
#endif

}  // namespace
