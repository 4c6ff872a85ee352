// Scans on a GPU. The digits of the axis are taken from the shortest stride to the longest: a scan
// across one digit leaves totals, and the scan of those totals is the same problem with one less.
#pragma once

#include <tilery/tile/cuda/exchange.hpp>

namespace tilery::detail {

/// The digit of an axis with the shortest stride among those not yet `done`, or -1.
TILERY_KERNEL constexpr int next_digit(const Spread& spread, int axis, Digits done) {
  int next = -1;
  for (int i = 0; i < spread.count; ++i) {
    if (spread[i].axis != axis || (done >> i & 1) != 0) continue;
    if (next < 0 || spread[i].stride < spread[next].stride) next = i;
  }
  return next;
}

/// For each of `groups`, which stand for all that the digits `Done` span, everything before it.
/// `Inclusive`, which needs the next digit to be a thread's own, adds the group itself.
template <class Storage, int A, Digits Done, bool Inclusive = false, class T, int K, class R>
TILERY_KERNEL Registers<T, K> preceding(const Registers<T, K>& groups, const R& reducer) {
  constexpr int next = next_digit(Storage::spread, A, Done);
  Registers<T, K> before;
  TILERY_UNROLL
  for (int k = 0; k < K; ++k) before.set(k, reducer.identity);
  if constexpr (next >= 0) {
    constexpr Digits digit = 1U << next;
    constexpr Unit unit = Storage::spread[next].unit;
    constexpr int extent = Storage::spread[next].extent;
    constexpr bool last = next_digit(Storage::spread, A, Done | digit) < 0;
    constexpr int merged = unit == Unit::value ? extent : 1;
    constexpr int place =
        Storage::spread.size(unit, (digit - 1) & (unit == Unit::value ? ~Done : ~0U));
    const auto total_of = [](int k) {
      return merged == 1 ? k : k % place + k / (place * merged) * place;
    };
    Registers<T, K / merged> totals;
    if constexpr (unit == Unit::value) {
      TILERY_UNROLL
      for (int k = 0; k < K; ++k) {
        const bool first = k / place % extent == 0;
        if (!first) before.set(k, totals[total_of(k)]);
        totals.set(total_of(k), first ? groups[k] : reducer.combine(before[k], groups[k]));
        if constexpr (Inclusive) before.set(k, totals[total_of(k)]);
      }
    } else if constexpr (unit == Unit::lane) {
      const int own = Storage::template own<unit, digit>();
      const auto from = [&](const T& value, int position) {
        const uint32 lane =
            (Storage::ThreadGroup::index(unit) + (position - own) * place) % warp_size;
        return map_words(value, [&](uint32 word) { return gpu::read_lane(word, lane); });
      };
      TILERY_UNROLL
      for (int k = 0; k < K; ++k) {
        T through = groups[k];
        TILERY_UNROLL
        for (int distance = 1; distance < extent; distance *= 2) {
          const T earlier = from(through, own - distance);
          if (own >= distance) through = reducer.combine(earlier, through);
        }
        const T previous = from(through, own - 1);
        if (own > 0) before.set(k, previous);
        if constexpr (!last) totals.set(k, from(through, extent - 1));
      }
    } else {
      const int own = Storage::template own<unit, digit>();
      exchange<Storage, digit, Done>(groups, [&](int k, const auto& of) {
        T total = of(0);
        TILERY_UNROLL
        for (int p = 1; p < extent; ++p) {
          if (p == own) before.set(k, total);
          total = reducer.combine(total, of(p));
        }
        totals.set(k, total);
      });
    }
    if constexpr (!last) {
      const auto outer = preceding<Storage, A, Done | digit>(totals, reducer);
      TILERY_UNROLL
      for (int k = 0; k < K; ++k) before.set(k, reducer.combine(outer[total_of(k)], before[k]));
    }
  }
  return before;
}

template <class ThreadGroup, Spread P, class X, int A, class R>
TILERY_KERNEL void scan_values(InRegisters<ThreadGroup, P> /*storage*/, X& result, const X& tile,
                               Axis<A> /*axis*/, const R& reducer) {
  constexpr int count = InRegisters<ThreadGroup, P>::values;
  constexpr int grain = nth(typename X::Grain_{}, A);
  const ThreadCoordOf<X> coord;
  Registers<Element<X>, count> terms;
  TILERY_UNROLL
  for (int v = 0; v < count; ++v) {
    const bool valid = coord.template within<A, grain>(v, tile.valid_[A]);
    terms.set(v, valid ? tile.values_[v] : reducer.identity);
  }
  constexpr int first = next_digit(P, A, 0);
  constexpr bool inclusive = first >= 0 && P[greatest(first, 0)].unit == Unit::value;
  const auto found = preceding<InRegisters<ThreadGroup, P>, A, 0, inclusive>(terms, reducer);
  TILERY_UNROLL
  for (int v = 0; v < count; ++v)
    result.values_.set(v, inclusive ? found[v] : reducer.combine(found[v], terms[v]));
}

}  // namespace tilery::detail
