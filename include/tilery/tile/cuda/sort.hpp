// Sorting on a GPU: a bitonic network over the registers and lanes of the warp that holds a line.
#pragma once

#include <tilery/tile/cuda/storage.hpp>

namespace tilery::detail {

/// The bit of a unit's index that stands for a distance along an axis, or 0 if another unit has it.
TILERY_KERNEL constexpr int bit_for(const Spread& spread, Unit unit, int axis, int distance) {
  int place = 1;
  for (const Digit& digit : spread) {
    if (digit.unit != unit) continue;
    if (digit.axis == axis && digit.stride <= distance && distance < digit.stride * digit.extent) {
      return place * (distance / digit.stride);
    }
    place *= digit.extent;
  }
  return 0;
}

/// The operands are copies. A choice between references would put a struct in local memory.
template <class T>
TILERY_KERNEL T either(bool first, T a, T b) {
  if (!first) a = b;
  return a;
}

/// Compares the elements that lie `Distance` apart, and goes on to the network's next step. Runs of
/// `Length` are being sorted, every other one backwards.
template <int A, int Length, int Distance, class X, class Before>
TILERY_KERNEL void sort_from(X& tile, const Before& before) {
  using Storage = typename X::Storage_;
  if constexpr (Length <= Storage::spread.cover(A)) {
    constexpr int value_bit = bit_for(Storage::spread, Unit::value, A, Distance);
    constexpr uint32 lane_bit = bit_for(Storage::spread, Unit::lane, A, Distance);
    const ThreadCoordOf<X> coord;
    TILERY_UNROLL
    for (int v = 0; v < Storage::values; ++v) {
      const auto own = tile.values_[v];
      const int position = coord.point(v)[A];
      const bool rises = Length == Storage::spread.cover(A) || (position & Length) == 0;
      if constexpr (lane_bit != 0) {
        const auto other =
            map_words(own, [](uint32 word) { return gpu::swap_lanes(word, lane_bit); });
        const bool wants_earlier = ((position & Distance) == 0) == rises;
        tile.values_.set(v, either(before(own, other) == wants_earlier, own, other));
      } else if ((v & value_bit) == 0) {
        const auto other = tile.values_[v | value_bit];
        const bool stay = before(own, other) == rises;
        tile.values_.set(v, either(stay, own, other));
        tile.values_.set(v | value_bit, either(stay, other, own));
      }
    }
    sort_from<A, (Distance > 1 ? Length : 2 * Length), (Distance > 1 ? Distance / 2 : Length)>(
        tile, before);
  }
}

/// Runs of half the `Length` are already in order, every other one backwards.
template <class ThreadGroup, Spread P, class X, int A, auto Length, class Before>
TILERY_KERNEL void order_values(InRegisters<ThreadGroup, P> /*storage*/, X& tile, Axis<A> /*axis*/,
                                Int<Length> /*length*/, const Before& before) {
  if constexpr (Length > 1) sort_from<A, Length, Length / 2>(tile, before);
}

template <class ThreadGroup, Spread P, class X, int A, class R>
TILERY_KERNEL void sort_values(InRegisters<ThreadGroup, P> /*storage*/, X& tile, Axis<A> /*axis*/,
                               const R& order) {
  const ThreadCoordOf<X> coord;
  TILERY_UNROLL
  for (int v = 0; v < InRegisters<ThreadGroup, P>::values; ++v) {
    if (!coord.inside(v, tile.valid_, typename X::Grain_{})) tile.values_.set(v, order.identity);
  }
  sort_from<A, 2, 1>(tile, [&](auto a, auto b) { return order.combine(a, b).index == a.index; });
}

}  // namespace tilery::detail
