// Gives the emulated GPU the instructions of sm_90a: TMA, multicast and wgmma. It must come before
// any of tilery's headers in every file of a program, so pass it to the compiler with -include.
//
// Each takes effect as late as it may. A TMA store reads shared memory, and a wgmma its operands,
// only when the thread waits for it. Until then an accumulator holds NaN, or -1, and must not
// change.
#pragma once

#define TILERY_DETAIL_EMULATES_SM90A

#include <tilery/core/array.hpp>
#include <tilery/core/convert.hpp>

namespace emulator {

/// One wgmma. The left operand is a descriptor unless there are `registers`.
struct WarpgroupProduct {
  void* sums;
  bool integer;
  int element_bytes;
  double (*value_of)(const void* element);
  int columns;
  bool add;
  const tilery::uint32* registers;
  tilery::uint64 descriptors[2];
  bool across[2];
};

void start_product(const WarpgroupProduct& product);
void commit_products();
void finish_products(int later);

void load_box(void* to, const void* map, const int* at, tilery::uint64* barrier, bool to_pair);
void store_box(const void* map, const int* at, tilery::uint32 from, bool adds);
void finish_stores(int later);

}  // namespace emulator

// The inner namespace keeps these apart from the stubs that files without this header define.
namespace tilery::detail::gpu::inline hopper {

void expect_bytes(uint64* barrier, uint32 bytes);
void arrive_for_warp(bool speaks, uint64* barrier);
void arrive_in_block(bool speaks, uint64* barrier, uint32 rank, uint32 count);
bool elect_lane();
inline void prefetch_map(const void* /*map*/) {}

template <int Rank, bool ToPair>
void tma_load(void* to, const void* map, const Array<int, 5>& at, uint64* barrier) {
  emulator::load_box(to, map, at.items, barrier, ToPair);
}
void tma_load_im2col(void* to, const void* map, const Array<int, 4>& at,
                     const Array<uint16, 2>& tap, uint64* barrier);
template <int Rank, bool Adds>
void tma_store(const void* map, const Array<int, 5>& at, uint32 from) {
  emulator::store_box(map, at.items, from, Adds);
}
template <int Later = 0>
void await_store_sources() {
  emulator::finish_stores(Later);
}
void store_blocks(uint32 row, const uint32* words);

template <class T, int N, bool AcrossA, bool AcrossB, bool Add, class Sum, class Left>
void warpgroup_mma(Sum* d, Left a, uint64 b) {
  static_assert(sizeof(T) == 2 || !(AcrossA || AcrossB), "wgmma transposes only 16-bit elements");
  const auto value_of = [](const void* element) {
    Bits<sizeof(T)> bits = 0;
    __builtin_memcpy(&bits, element, sizeof(T));
    if constexpr (is_same<T, float>) bits &= ~0x1fffU;
    return convert<double>(bit_cast<T>(bits));
  };
  emulator::WarpgroupProduct product{d,   is_integer<Sum>, sizeof(T), value_of,          N,
                                     Add, nullptr,         {0, b},    {AcrossA, AcrossB}};
  if constexpr (is_same<Left, uint64>) {
    product.descriptors[0] = a;
  } else {
    product.registers = a;
  }
  emulator::start_product(product);
}

template <class Sum, int N>
void pin(Sum (& /*d*/)[N]) {}
template <bool Add, class Sum, int N, class Issue>
void start_batch(Sum (& /*d*/)[N], const Issue& issue) {
  issue();
  emulator::commit_products();
}
template <int Later>
void await_batches() {
  emulator::finish_products(Later);
}

void await_turn(uint32 turn);
void give_turn(uint32 turn);

}  // namespace tilery::detail::gpu::inline hopper
