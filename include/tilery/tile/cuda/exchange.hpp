// How threads pass values to each other: by shuffles inside a warp, and through scratch memory
// between warps and between the blocks of a cluster.
#pragma once

#include <tilery/tile/cuda/dsmem_ptx.hpp>
#include <tilery/tile/cuda/storage.hpp>

namespace tilery::detail {

/// Shows each thread the values of its peers: the threads that differ from it only in the warp and
/// block digits `Peers`. Lanes that differ only in the digits `Agreed` must hold equal values.
/// Calls read(k, of) for each k, where of(p) is peer p's k-th value.
template <class Storage, Digits Peers, Digits Agreed, class Values, class Read>
TILERY_KERNEL void exchange(const Values& mine, const Read& read) {
  using ThreadGroup = typename Storage::ThreadGroup;
  using T = decltype(mine[0]);
  constexpr Digits same = Agreed | Storage::spread.on(no_axis);
  constexpr int lanes = Storage::spread.size(Unit::lane, ~same);
  constexpr int warps = Storage::spread.size(Unit::warp, Peers);
  constexpr int blocks = Storage::spread.size(Unit::block, Peers);
  constexpr int groups = lanes * Storage::spread.size(Unit::warp, ~Peers);
  constexpr int slots = groups * warps * blocks;
  constexpr int fit = max_scratch / sizeof(Padded<T>) / slots;
  constexpr int round = least<int>(Values::count, greatest(fit, 1));

  auto* const board = scratch<Padded<T>, round * slots>() +
                      Storage::template own<Unit::lane, ~same>() +
                      lanes * Storage::template own<Unit::warp, ~Peers>();
  const int own_block = Storage::template own<Unit::block, Peers>();
  auto* const own =
      board + groups * (Storage::template own<Unit::warp, Peers>() + warps * own_block);
  gpu::note<gpu::Note::exchange, Values::count * slots * sizeof(Padded<T>)>();
  const bool writes = Storage::template own<Unit::lane, same>() == 0;
  TILERY_UNROLL
  for (int first = 0; first < Values::count; first += round) {
    const int count = least(round, Values::count - first);
    gpu::barrier(ThreadGroup::threads);
    if constexpr (blocks == 1) {
      TILERY_UNROLL
      for (int k = 0; k < count; ++k) {
        if (writes) own[k * slots].value = mine[first + k];
      }
      gpu::barrier(ThreadGroup::threads);
    } else {
      gpu::begin_dsmem_exchange(count * slots * sizeof(Padded<T>));
      // Lanes that agree share the sending, so that it takes few instructions.
      constexpr int senders = Storage::spread.size(Unit::lane, same);
      TILERY_UNROLL
      for (int turn = 0; turn < blocks; turn += senders) {
        const int b = turn + Storage::template own<Unit::lane, same>();
        if (b >= blocks) continue;
        const uint32 rank = ThreadGroup::index(Unit::block) +
                            evaluate<Storage::spread.place(Unit::block, Peers)>(b) -
                            evaluate<Storage::spread.place(Unit::block, Peers)>(own_block);
        TILERY_UNROLL
        for (int k = 0; k < count; ++k) {
          const auto words = bit_cast<WordsOf<T>>(Padded<T>{mine[first + k]});
          TILERY_UNROLL
          for (int w = 0; w < static_cast<int>(sizeof(words)) / 4; ++w) {
            gpu::store_dsmem(reinterpret_cast<uint32*>(own + k * slots) + w, rank, words[w]);
          }
        }
      }
      gpu::await_dsmem_exchange(ThreadGroup::threads);
    }
    TILERY_UNROLL
    for (int k = 0; k < count; ++k) {
      read(first + k, [&](int p) { return board[k * slots + p * groups].value; });
    }
  }
}

}  // namespace tilery::detail
