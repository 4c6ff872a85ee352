// Reducers that save a sweep its passes: several side by side, and softmax's two as one.
#pragma once

#include <tilery/math/rounding.hpp>
#include <tilery/tile/cuda/reduce.hpp>
#include <tilery/tile/map.hpp>
#include <tilery/tile/reducers.hpp>

namespace tilery::detail::kernels {

/// Several reducers in one pass, on a Tuple of their states.
template <class... Combines>
struct Each {
  static constexpr bool takes_runs = (TakesRuns<Combines> || ...);

  template <class... Ts>
  TILERY_KERNEL Tuple<Ts...> operator()(const Tuple<Ts...>& a, const Tuple<Ts...>& b) const {
    return unpack(a, [&](const Ts&... as) {
      return unpack(b, [&](const Ts&... bs) { return Tuple<Ts...>(Combines{}(as, bs)...); });
    });
  }

  template <int... Is, class... Ts, int N>
  TILERY_KERNEL Tuple<Ts...> with_run(const Slots<Sequence<Is...>, Ts...>& a,
                                      const Array<Tuple<Ts...>, N>& run) const {
    return unpack(a, [&](const Ts&... as) {
      return Tuple<Ts...>(extend_by_run(Combines{}, as, members<Is, Ts>(run))...);
    });
  }

 private:
  template <int I, class T, class State, int N>
  TILERY_KERNEL static Array<T, N> members(const Array<State, N>& run) {
    Array<T, N> result;
    TILERY_UNROLL
    for (int i = 0; i < N; ++i) result[i] = tilery::get<I>(run[i]);
    return result;
  }
};

template <class... Ts, class... Combines>
TILERY_KERNEL Reducer<Tuple<Ts...>, Each<Combines...>> together(Reducer<Ts, Combines>... reducers) {
  return {Tuple<Ts...>(reducers.identity...), {}};
}

/// Of some values x: their maximum, and the sum of exp(x - peak). One value alone is {x, 1}.
/// Under a peak of -inf the total means nothing, since any other peak weighs it by 0.
template <class T>
struct Peaked {
  T peak;
  T total;
};

template <class Exp>
struct Rescale {
  static constexpr bool takes_runs = true;

  /// Equal peaks give a weight of exactly 1, so the order of a and b never changes a bit.
  template <class T>
  TILERY_KERNEL Peaked<T> operator()(Peaked<T> a, Peaked<T> b) const {
    const T peak = fn::Maximum{}(a.peak, b.peak);
    const Peaked<T> low = a.peak < b.peak ? a : b;
    const T high = a.peak < b.peak ? b.total : a.total;
    return {peak, high + low.total * Exp{}(low.peak - origin(peak))};
  }

  /// Finds the new peak first, so that the total is rescaled once for the whole run.
  template <class T, int N>
  TILERY_KERNEL Peaked<T> with_run(Peaked<T> a, const Array<Peaked<T>, N>& run) const {
    T peak = a.peak;
    TILERY_UNROLL
    for (int i = 0; i < N; ++i) peak = fn::Maximum{}(peak, run[i].peak);
    const auto weighed = [from = origin(peak)](Peaked<T> x) {
      return x.total * Exp{}(fn::Unfused<fn::Sub>{}(x.peak, from));
    };
    T total = weighed(run[0]);
    TILERY_UNROLL
    for (int i = 1; i < N; ++i) total += weighed(run[i]);
    return {peak, total + weighed(a)};
  }

 private:
  /// A stretch of -inf must not make a NaN, as the row may have finite values elsewhere.
  template <class T>
  TILERY_KERNEL static T origin(T peak) {
    return peak == lowest<T>() ? T(0) : peak;
  }
};

template <class T, class Exp>
TILERY_KERNEL Reducer<Peaked<T>, Rescale<Exp>> summing_exponentials() {
  return {{lowest<T>(), T(1)}, {}};
}

/// The peaks and the totals of whole rows, as two passes would give them: a total is NaN wherever
/// the peak is not finite.
template <class X>
TILERY_KERNEL auto peaks_and_totals(const X& tile) {
  return unzip(map_resident(
      [](auto row) { return tilery::make_tuple(row.peak, row.total + row.peak * 0); }, tile));
}

}  // namespace tilery::detail::kernels
