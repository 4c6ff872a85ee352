// Reductions on a GPU: each digit of the axis is combined where it lives, values first, then lanes,
// then warps and blocks. The order is fixed, and every copy of a result has the same bits.
#pragma once

#include <tilery/tile/cuda/exchange.hpp>
#include <tilery/tile/reducers.hpp>

namespace tilery::detail {

/// combine(a, b) where b comes after a along the axis, which a combine may know a shorter way to
/// do.
template <class Combine, class T>
TILERY_KERNEL T extend(const Combine& combine, const T& a, const T& b) {
  if constexpr (requires { combine.in_order(a, b); }) {
    return combine.in_order(a, b);
  } else {
    return combine(a, b);
  }
}

/// A combine that has less to do for each value if `with_run` gives it several at once.
template <class Combine>
concept TakesRuns = Combine::takes_runs;

template <class Combine, class T, int N>
TILERY_KERNEL T extend_by_run(const Combine& combine, const T& a, const Array<T, N>& run) {
  if constexpr (TakesRuns<Combine>) {
    return combine.with_run(a, run);
  } else {
    T own = run[0];
    TILERY_UNROLL
    for (int i = 1; i < N; ++i) own = combine(own, run[i]);
    return combine(a, own);
  }
}

template <class ThreadGroup, Spread P, class Partial, class X, int A, class T, TakesRuns Combine,
          bool S>
TILERY_KERNEL void fold_values(InRegisters<ThreadGroup, P> /*storage*/, Partial& partial,
                               const X& tile, Axis<A> /*axis*/,
                               const Reducer<T, Combine, S>& reducer) {
  constexpr int along = P.size(Unit::value, P.on(A));
  constexpr int grain = nth(typename X::Grain_{}, A);
  constexpr int together = gcd(gcd(grain, X::extent(A)), P.run(A));
  // Long runs that are valid or not as a whole need no mask for each value.
  constexpr bool uniform = together >= 8;
  constexpr int length = uniform ? together : share_of(along, 16, 16);
  const ThreadCoordOf<X> coord;
  TILERY_UNROLL
  for (int k = 0; k < Partial::Storage_::values; ++k) {
    TILERY_UNROLL
    for (int first = 0; first < along; first += length) {
      Array<T, length> run;
      bool valid = false;
      TILERY_UNROLL
      for (int i = 0; i < length; ++i) {
        const int v = evaluate<P.place(Unit::value, ~P.on(A))>(k) +
                      evaluate<P.place(Unit::value, P.on(A))>(first + i);
        valid = coord.template within<A, grain>(v, tile.valid_[A]);
        run[i] = uniform || valid ? tile.values_[v] : reducer.identity;
      }
      const T after = reducer.combine.with_run(partial.values_[k], run);
      if (!uniform || valid) partial.values_.set(k, after);
    }
  }
}

template <class ThreadGroup, Spread P, class Partial, class X, int A, class R>
TILERY_KERNEL void fold_values(InRegisters<ThreadGroup, P> /*storage*/, Partial& partial,
                               const X& tile, Axis<A> /*axis*/, const R& reducer) {
  constexpr int grain = nth(typename X::Grain_{}, A);
  constexpr int together = gcd(gcd(grain, X::extent(A)), P.run(A));
  constexpr int kept = Partial::Storage_::values;
  const ThreadCoordOf<X> coord;
  // Apart from `partial` at first, so that a loop over tiles adds to that only once a tile.
  Array<typename R::State, kept> own;
  TILERY_UNROLL
  for (int k = 0; k < kept; ++k) own[k] = reducer.identity;
  TILERY_UNROLL
  for (int v = 0; v < InRegisters<ThreadGroup, P>::values; v += together) {
    auto run = tile.values_[v];
    TILERY_UNROLL
    for (int i = 1; i < together; ++i) run = extend(reducer.combine, run, tile.values_[v + i]);
    const int k = evaluate<P.pick(Unit::value, ~P.on(A))>(v);
    // in_order may leave a tie to the identity, and then must do so in every thread.
    constexpr bool ordered = requires { reducer.combine.in_order(run, run); };
    const bool first = !ordered && evaluate<P.pick(Unit::value, P.on(A))>(v) == 0;
    const auto after = first ? run : extend(reducer.combine, own[k], run);
    if (coord.template within<A, grain>(v, tile.valid_[A])) own[k] = after;
  }
  TILERY_UNROLL
  for (int k = 0; k < kept; ++k)
    partial.values_.set(k, reducer.combine(partial.values_[k], own[k]));
}

/// The bits of a lane's index that make up these digits.
TILERY_KERNEL constexpr uint32 lane_bits(const Spread& spread, Digits digits) {
  return static_cast<uint32>(spread.place(Unit::lane, digits)(spread.size(Unit::lane, digits) - 1));
}

#if defined(__CUDA_ARCH__) && TILERY_DETAIL_SM >= 80
/// One instruction finds a whole warp's greatest or least integer.
template <uint32 Bits, class T, class F>
  requires(Bits == warp_size - 1 && is_one_of<T, int32, uint32> &&
           is_one_of<F, fn::Maximum, fn::Minimum>)
TILERY_KERNEL T join_lanes(T value, const Reducer<T, F>& /*reducer*/) {
  return is_same<F, fn::Maximum> ? __reduce_max_sync(~0U, value) : __reduce_min_sync(~0U, value);
}
#endif

template <uint32 Bits, class T, class R>
TILERY_KERNEL T join_lanes(T value, const R& reducer) {
  TILERY_UNROLL
  for (int i = 0; i < 5; ++i) {
    const uint32 bit = 1U << i;
    if ((Bits & bit) == 0) continue;
    const T other = map_words(value, [&](uint32 word) { return gpu::swap_lanes(word, bit); });
    const bool second = !R::symmetric && (gpu::thread_index() & bit) != 0;
    value = reducer.combine(second ? other : value, second ? value : other);
  }
  return value;
}

template <class ThreadGroup, Spread P, class X, int A, class R>
TILERY_KERNEL void join_values(InRegisters<ThreadGroup, P> /*storage*/, X& tile, Axis<A> /*axis*/,
                               const R& reducer) {
  using Storage = InRegisters<ThreadGroup, P>;
  constexpr Digits along = P.on(A);
  constexpr uint32 bits = lane_bits(P, along);
  TILERY_UNROLL
  for (int k = 0; k < X::Storage_::values; ++k) {
    tile.values_.set(k, join_lanes<bits>(tile.values_[k], reducer));
  }
  constexpr int peers = P.size(Unit::warp, along) * P.size(Unit::block, along);
  if constexpr (peers > 1) {
    // A long list of peers is dealt among the lanes, which then join once more.
    constexpr int readers = peers > 8 ? P.size(Unit::lane, along) : 1;
    const int reader = readers > 1 ? Storage::template own<Unit::lane, along>() : 0;
    const auto mine = tile.values_;
    exchange<Storage, along, along>(mine, [&](int k, const auto& of) {
      auto total = reader < peers ? of(reader) : reducer.identity;
      TILERY_UNROLL
      for (int p = readers; p < peers; p += readers) {
        if (p + reader < peers) total = reducer.combine(total, of(p + reader));
      }
      tile.values_.set(k, join_lanes<(readers > 1 ? bits : 0)>(total, reducer));
    });
  }
}

}  // namespace tilery::detail
