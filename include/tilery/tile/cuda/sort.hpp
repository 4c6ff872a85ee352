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

/// The bits of a unit's index that stand for all the distances below `length`.
TILERY_KERNEL constexpr int bits_below(const Spread& spread, Unit unit, int axis, int length) {
  int bits = 0;
  for (int distance = 1; distance < length; distance *= 2)
    bits |= bit_for(spread, unit, axis, distance);
  return bits;
}

/// One step of the network. Each element meets the one whose value and lane differ by those bits.
/// The later of the two places has `ValueBit` or `lane_bit` set, and gets the later element.
template <int ValueBits, int ValueBit, bool ByLanes, class X, class Before>
TILERY_KERNEL void exchange(X& tile, uint32 lane_bits, uint32 lane_bit, const Before& before) {
  const auto old = tile.values_;
  TILERY_UNROLL
  for (int v = 0; v < X::Storage_::values; ++v) {
    const bool is_first = (v & ValueBit) == 0 && (gpu::thread_index() & lane_bit) == 0;
    const auto own = old[v];
    auto other = old[v ^ ValueBits];
    if constexpr (ByLanes) {
      other = map_words(other, [=](uint32 word) { return gpu::swap_lanes(word, lane_bits); });
      tile.values_.set(v, either(before(own, other) == is_first, own, other));
    } else {
      tile.values_.set(v, either(is_first ? before(own, other) : before(other, own), own, other));
    }
  }
}

/// Sorts runs of twice the `Distance` that rise and then fall, or the reverse.
template <int A, int Distance, class X, class Before>
TILERY_KERNEL void merge_runs(X& tile, const Before& before) {
  constexpr Spread spread = X::Storage_::spread;
  constexpr int lane_bit = bit_for(spread, Unit::lane, A, Distance);
  if constexpr (lane_bit != 0) {
    // Steps between lanes share their code, which would otherwise overflow the instruction cache.
    constexpr int steps = [=] {
      int count = 1;
      while (lane_bit >> count != 0 &&
             bit_for(spread, Unit::lane, A, Distance >> count) == lane_bit >> count)
        ++count;
      return count;
    }();
    TILERY_NO_UNROLL
    for (uint32 bit = lane_bit; bit != lane_bit >> steps; bit /= 2)
      exchange<0, 0, true>(tile, bit, bit, before);
    merge_runs<A, (Distance >> steps)>(tile, before);
  } else if constexpr (Distance > 0) {
    constexpr int bit = bit_for(spread, Unit::value, A, Distance);
    exchange<bit, bit, false>(tile, 0, 0, before);
    merge_runs<A, Distance / 2>(tile, before);
  }
}

/// Runs of half the `Length` are in order. Each element first meets its mirror image in the next
/// run, so that no run is ever sorted backwards.
template <int A, int Length, class X, class Before>
TILERY_KERNEL void sort_from(X& tile, const Before& before) {
  constexpr Spread spread = X::Storage_::spread;
  if constexpr (Length <= spread.cover(A)) {
    constexpr int values = bits_below(spread, Unit::value, A, Length);
    constexpr int lanes = bits_below(spread, Unit::lane, A, Length);
    constexpr int lane_bit = bit_for(spread, Unit::lane, A, Length / 2);
    exchange<values, bit_for(spread, Unit::value, A, Length / 2), lanes != 0>(tile, lanes, lane_bit,
                                                                              before);
    merge_runs<A, Length / 4>(tile, before);
    sort_from<A, 2 * Length>(tile, before);
  }
}

/// With `IsBitonic`, each line rises and then falls.
template <class ThreadGroup, Spread P, class X, int A, auto IsBitonic, class Before>
TILERY_KERNEL void order_values(InRegisters<ThreadGroup, P> /*storage*/, X& tile, Axis<A> /*axis*/,
                                Int<IsBitonic> /*shape*/, const Before& before) {
  if constexpr (IsBitonic != 0) {
    merge_runs<A, X::extent(A) / 2>(tile, before);
  } else {
    sort_from<A, 2>(tile, before);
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
  sort_from<A, 2>(tile, [&](auto a, auto b) { return order.combine(a, b).index == a.index; });
}

}  // namespace tilery::detail
