// The accumulator is an ordinary tile: attention reduces it, scales it and feeds it to the next
// mma.
#include "support/arrays.hpp"

namespace {

using namespace support;

TILERY_BACKEND_SUITE(Attention);

constexpr int rows = 64;
constexpr int depth = 32;

/// Over (batch, head, position, depth), with one block for each head and tile of queries.
struct OnlineAttention {
  TILERY_KERNEL void operator()(auto block, auto q, auto k, auto v, auto out) const {
    const auto batch = block.id(2);
    const auto head = block.id(1);
    const auto queries = block.load(q, batch, head, block.id(0), 0);
    auto total = block.accumulator(ty::shape<rows, depth>);
    auto peak = block.full(ty::like(total, ty::shape<rows, 1>), -1e30F);
    auto weight = ty::full_like(peak, 0.0F);
    for (int j = 0; j < k.count(2); ++j) {
      const auto scores = ty::mma(queries, ty::transpose(block.load(k, batch, head, j, 0)));
      const auto higher = ty::maximum(peak, ty::fill(ty::max(scores, ty::axis<1>), 0));
      const auto shrink = ty::exp2(peak - higher);
      const auto p = ty::exp2(scores - higher);
      weight = weight * shrink + ty::fill(ty::sum(p, ty::axis<1>), 1);
      total = ty::mma(ty::cast<ty::bfloat16>(p), block.load(v, batch, head, j, 0), total * shrink);
      peak = higher;
    }
    block.store(out, total / weight, batch, head, block.id(0), 0);
  }
};

/// Scores are whole, so every weight is a power of two and exact in bfloat16.
template <class Backend>
void check_attention(int64 queries, int64 keys, auto cut) {
  Array<ty::bfloat16, 4> q({2, 2, queries, depth}, noise(-1, 1));
  Array<ty::bfloat16, 4> k({2, 2, keys, depth}, noise(-1, 1, 1), {.padding = 8});
  Array<ty::bfloat16, 4> v({2, 2, keys, depth}, noise(1, 9, 2));
  Array<float, 4> out({2, 2, queries, depth});
  Backend::run(ty::grid((queries + rows - 1) / rows, 2, 2), OnlineAttention{},
               cut(ty::partition(q.view(), ty::shape<rows, depth>)),
               cut(ty::partition(k.view(), ty::shape<32, depth>)),
               cut(ty::partition(v.view(), ty::shape<32, depth>)), out.view());
  std::vector<double> weights(keys);
  const auto expected = [&](const At& at) {
    double total = 0;
    double weight = 0;
    for (int64 j = 0; j < keys; ++j) {
      if (at[3] == 0) {
        double score = 0;
        for (int d = 0; d < depth; ++d)
          score += q({at[0], at[1], at[2], d}) * k({at[0], at[1], j, d});
        weights[j] = std::exp2(score);
      }
      weight += weights[j];
      total += weights[j] * v({at[0], at[1], j, at[3]});
    }
    return total / weight;
  };
  EXPECT_TRUE(out.holds(expected, 1e-4)) << keys << " keys";
}

TYPED_TEST(Attention, Pipelined) {
  const auto cut = [](auto tiles) { return ty::pipelined(tiles); };
  check_attention<TypeParam>(64, 32, cut);
  check_attention<TypeParam>(70, 167, cut);
}

TYPED_TEST(Attention, FromRegisters) {
  check_attention<TypeParam>(70, 45, [](auto tiles) { return tiles; });
}

/// A pipelined tile is a tile like any other, also where there is no mma.
struct ColumnSums {
  TILERY_KERNEL void operator()(auto block, auto x, auto picks, auto sums) const {
    for (int i = 0; i < picks.extent(0); ++i) {
      const auto tile = block.load(x, block.read(picks, i), 0, block.id(0), ty::outside(1));
      block.store(sums, ty::sum(tile, ty::axis<0>), i, block.id(0));
    }
  }
};

TYPED_TEST(Attention, PipelineFollowsIndicesFromMemory) {
  const std::vector<double> order{2, 0, -1, 1, 3, 2, 0x1p32, 0};
  for (const int64 padding : {0, 1}) {
    Array<float, 3> x({3, 13, 100}, noise(-9, 9), {.padding = padding});
    Array<int64, 1> picks({8}, [&](const At& at) { return order[at[0]]; });
    Array<float, 2> sums({8, 100});
    TypeParam::run(ty::grid(2), ColumnSums{},
                   ty::pipelined(ty::partition(x.view(), ty::shape<16, 64>)), picks.view(),
                   sums.view());
    EXPECT_TRUE(sums.holds([&](const At& at) {
      const auto pick = static_cast<int64>(order[at[0]]);
      double sum = 0;
      for (int r = 0; r < 16; ++r) sum += r < 13 && pick >= 0 && pick < 3 ? x({pick, r, at[1]}) : 1;
      return sum;
    })) << "padding "
        << padding;
  }
}

}  // namespace
