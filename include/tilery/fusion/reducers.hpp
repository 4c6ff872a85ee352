// Reducers that generated kernels use: several in one pass, softmax's two as one, and a product
// that cannot overflow on its way.
#pragma once

#include <tilery/math/rounding.hpp>
#include <tilery/math/scaled.hpp>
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

template <class T>
TILERY_KERNEL Reducer<Scaled<T>, MultiplyScaled> multiplying_scaled() {
  return {{T(1), 0}, {}};
}

/// Of some values x: their maximum, and the sum of exp(x - maximum). One value alone is {x, 1}.
/// Under a maximum of -inf the sum means nothing, since any other maximum weighs it by 0.
template <class T>
struct MaxAndSum {
  T maximum;
  T sum;
};

template <class Exp>
struct Rescale {
  static constexpr bool takes_runs = true;

  /// Equal maxima give a weight of exactly 1, so the order of a and b never changes a bit.
  template <class T>
  TILERY_KERNEL MaxAndSum<T> operator()(MaxAndSum<T> a, MaxAndSum<T> b) const {
    const T maximum = fn::Maximum{}(a.maximum, b.maximum);
    const MaxAndSum<T> low = a.maximum < b.maximum ? a : b;
    const T high = a.maximum < b.maximum ? b.sum : a.sum;
    return {maximum, high + low.sum * Exp{}(low.maximum - origin(maximum))};
  }

  /// Finds the new maximum first, so that the sum is rescaled once for the whole run.
  template <class T, int N>
  TILERY_KERNEL MaxAndSum<T> with_run(MaxAndSum<T> a, const Array<MaxAndSum<T>, N>& run) const {
    T maximum = a.maximum;
    TILERY_UNROLL
    for (int i = 0; i < N; ++i) maximum = fn::Maximum{}(maximum, run[i].maximum);
    const auto weighed = [from = origin(maximum)](MaxAndSum<T> x) {
      return x.sum * Exp{}(fn::Unfused<fn::Sub>{}(x.maximum, from));
    };
    T sum = weighed(run[0]);
    TILERY_UNROLL
    for (int i = 1; i < N; ++i) sum += weighed(run[i]);
    return {maximum, sum + weighed(a)};
  }

 private:
  /// A stretch of -inf must not make a NaN, as the row may have finite values elsewhere.
  template <class T>
  TILERY_KERNEL static T origin(T maximum) {
    return maximum == lowest<T>() ? T(0) : maximum;
  }
};

template <class T, class Exp>
TILERY_KERNEL Reducer<MaxAndSum<T>, Rescale<Exp>> summing_exponentials() {
  return {{lowest<T>(), T(1)}, {}};
}

/// The maxima and the sums of whole rows, as two passes would give them: a sum is NaN wherever
/// the maximum is not finite.
template <class X>
TILERY_KERNEL auto maxima_and_sums(const X& tile) {
  return unzip(map_resident(
      [](auto row) { return tilery::make_tuple(row.maximum, row.sum + row.maximum * 0); }, tile));
}

}  // namespace tilery::detail::kernels
