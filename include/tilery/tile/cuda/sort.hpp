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

/// Compares the elements that lie `Distance` apart, and goes on to the network's next step. Runs of
/// `Length` are being sorted, every other one backwards.
template <int A, int Length, int Distance, class X, class Earlier>
TILERY_KERNEL void sort_from(X& tile, const Earlier& earlier) {
  using Storage = typename X::Storage_;
  if constexpr (Length <= Storage::spread.cover(A)) {
    constexpr int value_bit = bit_for(Storage::spread, Unit::value, A, Distance);
    constexpr uint32 lane_bit = bit_for(Storage::spread, Unit::lane, A, Distance);
    const ThreadCoordOf<X> coord;
    const auto before = tile.values_;
    TILERY_UNROLL
    for (int v = 0; v < Storage::values; ++v) {
      const auto own = before[v];
      auto other = before[v ^ value_bit];
      if constexpr (lane_bit != 0) {
        other = map_words(own, [](uint32 word) { return gpu::swap_lanes(word, lane_bit); });
      }
      const int position = coord.point(v)[A];
      const bool wants_earlier = ((position & Distance) == 0) == ((position & Length) == 0);
      const bool keeps = (earlier(own, other).index == own.index) == wants_earlier;
      tile.values_.set(v, {keeps ? own.value : other.value, keeps ? own.index : other.index});
    }
    sort_from<A, (Distance > 1 ? Length : 2 * Length), (Distance > 1 ? Distance / 2 : Length)>(
        tile, earlier);
  }
}

template <class ThreadGroup, Spread P, class X, int A, class R>
TILERY_KERNEL void sort_values(InRegisters<ThreadGroup, P> /*storage*/, X& tile, Axis<A> /*axis*/,
                               const R& order) {
  const ThreadCoordOf<X> coord;
  TILERY_UNROLL
  for (int v = 0; v < InRegisters<ThreadGroup, P>::values; ++v) {
    if (!coord.inside(v, tile.valid_, typename X::Grain_{})) tile.values_.set(v, order.identity);
  }
  sort_from<A, 2, 1>(tile, order.combine);
}

}  // namespace tilery::detail
