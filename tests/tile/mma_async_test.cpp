// Products that run on while the kernel goes on, and right operands that it has computed.
#include "products.hpp"

namespace {

using namespace support;
using ty::bfloat16;

TILERY_BACKEND_SUITE(MmaAsync);

TILERY_KERNEL auto across(auto block, const auto& tiles, int k) {
  return ty::transpose(block.load(tiles, 0, k));
}

/// The first step starts from zero, and each later one before the last has ended.
struct Chained {
  TILERY_KERNEL void operator()(auto block, auto a, auto b, auto c) const {
    auto sum = ty::async_mma(block.load(a, 0, 0), across(block, b, 0), ty::from_zero);
    for (int k = 1; k < a.count(1); ++k) sum.add(block.load(a, 0, k), across(block, b, k));
    block.store(c, sum.wait(), 0, 0);
  }
};

/// The sum starts with no product, and may get none.
struct Looped {
  TILERY_KERNEL void operator()(auto block, auto a, auto b, auto c) const {
    auto sum = ty::async_sum(block.accumulator(ty::shape<a.shape().extent(0), 32>));
    for (int k = 0; k < a.count(1); ++k) sum.add(block.load(a, 0, k), across(block, b, k));
    block.store(c, sum.wait(), 0, 0);
  }
};

/// Two steps at a time. The first branch takes an offset off again, and the second is never taken.
struct InPairs {
  TILERY_KERNEL void operator()(auto block, auto a, auto b, auto c) const {
    auto total = block.accumulator(ty::shape<a.shape().extent(0), 32>);
    for (int k = 0; k < a.count(1); k += 2) {
      total += ty::mma_chain(block.load(a, 0, k), across(block, b, k), block.load(a, 0, k + 1),
                             across(block, b, k + 1));
    }
    total += 1e5F;
    ty::when(ty::all(total > 5e4F), [&] { total -= 1e5F; });
    ty::when(ty::any(total > 5e4F), [&] { total += 1; });
    block.store(c, total, 0, 0);
  }
};

/// Every other step's operands are in registers, so that it cannot run on.
struct Mixed {
  TILERY_KERNEL void operator()(auto block, auto a, auto b, auto c) const {
    const auto ones = block.accumulator(ty::shape<a.shape().extent(0), 32>) + 1;
    auto sum = ty::async_mma(block.load(a, 0, 0), across(block, b, 0), ones);
    for (int k = 1; k < a.count(1); k += 2) {
      sum.add(block.load(a, 0, k), ty::cast<bfloat16>(across(block, b, k)));
      sum.add(ty::cast<bfloat16>(block.load(a, 0, k + 1)), across(block, b, k + 1));
    }
    block.store(c, sum.wait() - ones, 0, 0);
  }
};

/// Two sums share the steps. A product that nobody waits for still gives its stages back.
struct Paired {
  TILERY_KERNEL void operator()(auto block, auto a, auto b, auto c) const {
    auto total = block.accumulator(ty::shape<a.shape().extent(0), 32>);
    for (int k = 0; k < a.count(1); k += 2) {
      ty::async_mma(block.load(a, 0, 0), across(block, b, 0), total);
      auto [even, odd] = ty::ping_pong_mma(block.load(a, 0, k), across(block, b, k), ty::from_zero,
                                           block.load(a, 0, k + 1), across(block, b, k + 1), total);
      const auto part = even.wait();
      total = odd.wait(part) + part;
    }
    block.store(c, total, 0, 0);
  }
};

/// It starts early too, which changes nothing but when its pipelines fill.
struct InTurns {
  static constexpr bool starts_early = true;

  TILERY_KERNEL void operator()(auto block, auto a, auto b, auto c) const {
    block.wait_for_previous_kernel(b);
    auto total = block.accumulator(ty::shape<a.shape().extent(0), 32>);
    for (int k = 0; k < a.count(1); ++k)
      total = ty::ping_pong_mma(block.load(a, 0, k), across(block, b, k), total).wait();
    block.store(c, total, 0, 0);
  }
};

/// Whatever lies beyond the common K is NaN, and must not count.
template <class Backend, class Kernel, int Rows>
void check_sum() {
  for (const auto& [left_k, right_k] : {std::pair{224, 224}, {200, 170}, {170, 200}, {5, 5}}) {
    const int common = std::min(left_k, right_k);
    const Values left = noise(-3, 3);
    const Values right = noise(-3, 3, 1);
    Operand<bfloat16, Plain> a(
        Rows - 1, left_k, [&](const At& at) { return at[1] < common ? left(at) : not_a_number; },
        true);
    Operand<bfloat16, Turned<Plain>> b(
        right_k, 30, [&](const At& at) { return at[0] < common ? right(at) : not_a_number; }, true);
    Array<float, 2> c({Rows - 1, 30});
    Backend::template run<0, 0, 2>(
        ty::grid(1), Kernel{}, ty::pipelined(a.template tiles<Rows, 32>()),
        ty::pipelined(b.template tiles<32, 32>(), ty::stages<3>), c.view());
    EXPECT_TRUE(c.holds(product_of(Rows - 1, 30, common, left, right)))
        << left_k << ", " << right_k;
  }
}

TYPED_TEST(MmaAsync, AddsStepAfterStep) {
  check_sum<TypeParam, Chained, 128>();
  check_sum<TypeParam, Chained, 16>();
}
TYPED_TEST(MmaAsync, StartsWithNoProduct) { check_sum<TypeParam, Looped, 64>(); }
TYPED_TEST(MmaAsync, ChainsProductsAndBranchesOnTheSum) { check_sum<TypeParam, InPairs, 64>(); }
TYPED_TEST(MmaAsync, MixesWithProductsThatCannotRunOn) { check_sum<TypeParam, Mixed, 64>(); }
TYPED_TEST(MmaAsync, TwoWarpgroupsTakeTurns) { check_sum<TypeParam, Paired, 128>(); }
TYPED_TEST(MmaAsync, TheyTakeTurnsWithOneProduct) { check_sum<TypeParam, InTurns, 128>(); }

TYPED_TEST(MmaAsync, RightOperandFromRegisters) {
  check_product<TypeParam, bfloat16, 64, 64, 32, Copied, Copied>();
  check_product<TypeParam, ty::half, 128, 24, 64, Piped, Turned<Plain>>();
}

}  // namespace
