// How threads pass values to each other: by shuffles inside a warp, and through scratch memory
// between warps and between the blocks of a cluster.
#pragma once

#include <tilery/tile/cuda/home.hpp>

namespace tilery::detail {

/// Applies a 32-bit shuffle to each word of a value.
template <class T, class Shuffle>
TILERY_KERNEL T shuffled(const T& value, const Shuffle& shuffle) {
  struct alignas(alignof(T) < 4 ? 4 : alignof(T)) Padded {
    T value;
  };
  constexpr int count = sizeof(Padded) / 4;
  auto words = bit_cast<Array<uint32, count>>(Padded{value});
  TILERY_UNROLL
  for (int i = 0; i < count; ++i) words[i] = shuffle(words[i]);
  return bit_cast<Padded>(words).value;
}

/// Shows each thread the values of its peers: the threads that differ from it only in the warp and
/// block digits `Peers`. Lanes that differ only in the digits `Agreed` must hold equal values.
/// Calls read(k, of) for each k, where of(p) is peer p's k-th value.
template <class Home, Digits Peers, Digits Agreed, class Values, class Read>
TILERY_KERNEL void exchange(const Values& mine, const Read& read) {
  using Team = typename Home::Team;
  using T = decltype(mine[0]);
  constexpr Digits same = Agreed | Home::spread.on(no_axis);
  constexpr int lanes = Home::spread.size(Unit::lane, ~same);
  constexpr int warps = Home::spread.size(Unit::warp, Peers);
  constexpr int blocks = Home::spread.size(Unit::block, Peers);
  constexpr int groups = lanes * Home::spread.size(Unit::warp, ~Peers);
  constexpr int slots = groups * warps * blocks;
  constexpr int round =
      least<int>(Values::count, greatest<int>(max_scratch / sizeof(T) / slots, 1));

  T* const board = scratch<T, round * slots>() + Home::template own<Unit::lane, ~same>() +
                   lanes * Home::template own<Unit::warp, ~Peers>();
  const int own_block = Home::template own<Unit::block, Peers>();
  const int peer = Home::template own<Unit::warp, Peers>() + warps * own_block;
  TILERY_UNROLL
  for (int first = 0; first < Values::count; first += round) {
    const int end = least(first + round, +Values::count);
    Team::template wait<(blocks > 1)>();
    if (Home::template own<Unit::lane, same>() == 0) {
      TILERY_UNROLL
      for (int b = 0; b < blocks; ++b) {
        T* to = board + peer * groups;
        if constexpr (blocks > 1) {
          const int distance = evaluate<Home::spread.place(Unit::block, Peers)>(b) -
                               evaluate<Home::spread.place(Unit::block, Peers)>(own_block);
          to = static_cast<T*>(gpu::in_block(to, Team::index(Unit::block) + distance));
        }
        TILERY_UNROLL
        for (int k = first; k < end; ++k) to[(k - first) * slots] = mine[k];
      }
    }
    Team::template wait<(blocks > 1)>();
    TILERY_UNROLL
    for (int k = first; k < end; ++k) {
      read(k, [&](int p) { return board[(k - first) * slots + p * groups]; });
    }
  }
}

}  // namespace tilery::detail
