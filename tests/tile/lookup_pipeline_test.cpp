// Views that are cut or looked up at run time: slice, indexed and paged, with and without
// pipelines.
#include "support/arrays.hpp"

namespace {

using namespace support;

TILERY_BACKEND_SUITE(Lookup);

struct CopiesASlice {
  TILERY_KERNEL void operator()(auto block, auto x, auto y, int begin, int end) const {
    const auto rows = ty::slice(x, ty::axis<0>, begin, end);
    const auto tile = block.load(ty::slice(rows, ty::axis<-1>, 1, 14), ty::shape<16, 16>, 0, 0);
    block.store(ty::slice(ty::partition(y, tile.shape()), ty::axis<0>, 2, 7), tile, 0, 0);
  }
};

TYPED_TEST(Lookup, ASliceStartsAtItsBoundAndEndsWithItsView) {
  Array<float, 2> x({9, 16}, noise(0, 50));
  for (const auto& [begin, end] : {std::pair{0, 9}, {3, 5}, {6, 99}, {4, 2}, {12, 20}}) {
    Array<float, 2> y({12, 16});
    TypeParam::template run<32>(ty::grid(1), CopiesASlice{},
                                ty::aligned<4>(ty::divisible<16>(x.view())), y.view(), begin, end);
    const int rows = std::min(std::min(end, 9) - begin, 5);
    EXPECT_TRUE(y.holds([&, first = begin](const At& at) {
      return at[0] >= 2 && at[0] < 2 + rows && at[1] < 13 ? x({at[0] - 2 + first, at[1] + 1})
                                                          : untouched;
    })) << begin
        << " to " << end;
  }
}

struct MovesRows {
  TILERY_KERNEL void operator()(auto block, auto x, auto ids, auto gathered, auto scattered) const {
    const auto rows = ty::indexed(x, ids);
    for (int i = 0; i < rows.count(0); ++i) {
      const auto tile = block.load(rows, i, block.id(0));
      block.store(gathered, tile, i, block.id(0));
      block.store(ty::indexed(scattered, ids), tile + 1, i, block.id(0));
    }
  }
};

template <class Backend>
void check_rows(auto wrap) {
  // The indices are distinct, and some lie outside the 30 rows on either side.
  Array<int, 1> ids({37}, [](const At& at) { return at[0] * 7 % 37 - 3; });
  for (const int64 width : {128, 72, 45}) {
    Array<ty::half, 2> x({30, width}, noise(1, 50));
    Array<ty::half, 2> gathered({37, width});
    Array<float, 2> scattered({30, width});
    Backend::run(ty::grid(2), MovesRows{}, wrap(ty::partition(x.view(), ty::shape<16, 64>)),
                 ids.view(), gathered.view(), scattered.view());
    EXPECT_TRUE(gathered.holds([&](const At& at) {
      const auto row = static_cast<int64>(ids({at[0]}));
      return row >= 0 && row < 30 ? x({row, at[1]}) : 0;
    }));
    EXPECT_TRUE(scattered.holds([&](const At& at) { return x(at) + 1; }));
  }
}

TYPED_TEST(Lookup, RowsByIndex) {
  check_rows<TypeParam>([](auto tiles) { return tiles; });
  check_rows<TypeParam>([](auto tiles) { return ty::pipelined_gather(tiles, ty::stages<2>); });
}

/// The product reads the stage where it lies, so whatever is past the length must be zero there.
struct SumsPages {
  TILERY_KERNEL void operator()(auto block, auto cache, auto table, auto sums, int length) const {
    const auto keys = ty::paged(cache, table, length);
    const auto ones = ty::cast<ty::half>(block.accumulator(ty::shape<64, 32>) + 1);
    auto total = block.accumulator(ty::shape<64, 64>);
    for (int j = 0; j < keys.count(2); ++j)
      total = ty::mma(ones, block.load(keys, 1, block.id(0), j, 0), total);
    block.store(sums, ty::max(total, ty::axis<0>), block.id(0), 0);
  }
};

TYPED_TEST(Lookup, PagesPastTheLengthAreAsIfAbsent) {
  constexpr int slots = 12;
  Array<int64, 2> table({2, 4}, [](const At& at) { return at[0] == 1 ? 3 - at[1] : 9; });
  for (const int length : {0, 13, 41, 99}) {
    const auto value = [](int64 head, int64 position, int64 d) {
      return noise(0, 9)({head, position, d});
    };
    Array<ty::half, 4> cache({4, 2, slots, 64}, [&](const At& at) {
      const int64 position = (3 - at[0]) * slots + at[2];
      return position < length ? value(at[1], position, at[3]) : not_a_number;
    });
    Array<float, 2> sums({2, 64});
    TypeParam::run(ty::grid(2), SumsPages{},
                   ty::pipelined_gather(ty::partition(cache.view(), ty::shape<32, 64>)),
                   table.view(), sums.view(), length);
    EXPECT_TRUE(sums.holds([&](const At& at) {
      double total = 0;
      for (int position = 0; position < std::min(length, 4 * slots); ++position)
        total += value(at[0], position, at[1]);
      return total;
    })) << length;
  }
}

}  // namespace
