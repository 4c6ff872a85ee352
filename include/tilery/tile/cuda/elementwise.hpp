// Elementwise primitives on a GPU.
#pragma once

#include <tilery/core/convert.hpp>
#include <tilery/core/tuple.hpp>
#include <tilery/math/approximate.hpp>
#include <tilery/math/rounding.hpp>
#include <tilery/tile/cuda/storage.hpp>
#include <tilery/tile/fence.hpp>

namespace tilery::detail {

/// An operand where a result of spread P needs it.
template <class Storage, class X>
TILERY_KERNEL decltype(auto) conformed(const X& x) {
  if constexpr (TileLike<X>) {
    return moved_to<typename Storage::template Projected<typename X::Shape_>>(x);
  } else {
    return x;
  }
}

/// The element of a conformed operand that goes with the result's value v.
template <Spread P, class X>
TILERY_KERNEL auto operand_value(const X& x, [[maybe_unused]] int v) {
  if constexpr (TileLike<X>) {
    return x.values_[evaluate<P.pick(Unit::value, ~P.collapsed(ints_of(typename X::Shape_{})))>(v)];
  } else {
    return x;
  }
}

template <Spread P, class Values, class F, class... Xs>
TILERY_KERNEL void map_conformed(Values& result, const F& f, const Xs&... xs) {
  TILERY_UNROLL
  for (int v = 0; v < Values::count; ++v) result.set(v, f(operand_value<P>(xs, v)...));
}

template <class ThreadGroup, Spread P, class Result, class F, class... Xs>
TILERY_KERNEL void map_values([[maybe_unused]] InRegisters<ThreadGroup, P> storage, Result& result,
                              const F& f, const Xs&... xs) {
  if constexpr (ThreadGroup::fenced && is_one_of<Element<Result>, float, double> &&
                is_one_of<F, fn::Add, fn::Sub, fn::Mul>) {
    // PTX promises never to contract an instruction that names its rounding. That also keeps a sum
    // from taking in a product of scalars, which no fence covers.
    map_values(storage, result, fn::Unfused<F>{}, xs...);
  } else {
    map_conformed<P>(result.values_, f, conformed<InRegisters<ThreadGroup, P>>(xs)...);
  }
}

template <class T>
TILERY_KERNEL T fenced(const T& value) {
  if constexpr (is_tuple<T>) {
    return unpack(value, [](const auto&... members) { return T(fenced(members)...); });
  } else if constexpr (may_hold_product<T>) {
    return map_words(value, [](uint32 word) { return gpu::arithmetic_fence(word); });
  } else {
    return value;
  }
}

/// A fence can cost a move between registers, so these get none: for a float each ends in an
/// instruction that names its rounding, or in one of the special function unit's.
template <class F>
inline constexpr bool is_never_contracted =
    is_one_of<F, fn::Mul, fn::Div, fn::Sqrt, fn::ApproxExp, fn::ApproxExp2, fn::ApproxTanh>;

template <class ThreadGroup, Spread P, class F, class X>
TILERY_KERNEL void fence_values(InRegisters<ThreadGroup, P> /*storage*/, Type<F> /*maker*/,
                                [[maybe_unused]] X& tile) {
  if constexpr (ThreadGroup::fenced && !(is_same<Element<X>, float> && is_never_contracted<F>)) {
    TILERY_UNROLL
    for (int v = 0; v < InRegisters<ThreadGroup, P>::values; ++v) {
      tile.values_.set(v, fenced(tile.values_[v]));
    }
  }
}

template <class ThreadGroup, Spread P, class Result, class X>
TILERY_KERNEL void cast_values(InRegisters<ThreadGroup, P> /*storage*/, Result& result,
                               const X& tile) {
  using To = Element<Result>;
  using From = Element<X>;
  constexpr int count = InRegisters<ThreadGroup, P>::values;
  if constexpr (is_same<From, float> && is_one_of<To, half, bfloat16> && count % 2 == 0) {
    TILERY_UNROLL
    for (int v = 0; v < count; v += 2) {
      result.values_.words[v / 2] = pack<To>(tile.values_[v], tile.values_[v + 1]);
    }
  } else {
    TILERY_UNROLL
    for (int v = 0; v < count; ++v) {
      if constexpr (is_one_of<From, half, bfloat16>) {
        result.values_.set(v, convert<To>(unpack<From>(tile.values_.words[v / 2], v % 2)));
      } else {
        result.values_.set(v, convert<To>(tile.values_[v]));
      }
    }
  }
}

template <class ThreadGroup, Spread P, class Result, class F>
TILERY_KERNEL void generate_values(InRegisters<ThreadGroup, P> /*storage*/, Result& result,
                                   const F& f) {
  const ThreadCoordOf<Result> coord;
  TILERY_UNROLL
  for (int v = 0; v < InRegisters<ThreadGroup, P>::values; ++v)
    result.values_.set(v, f(coord.point(v)));
}

template <class ThreadGroup, Spread P, class Result, class X, class T>
TILERY_KERNEL void fill_values(InRegisters<ThreadGroup, P> /*storage*/, Result& result,
                               const X& tile, const T& value) {
  const ThreadCoordOf<X> coord;
  TILERY_UNROLL
  for (int v = 0; v < InRegisters<ThreadGroup, P>::values; ++v) {
    const bool valid = coord.inside(v, tile.valid_, typename X::Grain_{});
    result.values_.set(v, valid ? tile.values_[v] : value);
  }
}

/// result = f(tile) at the valid elements: for every copy of each or, if `Once`, for the first.
template <class ThreadGroup, Spread P, bool Once, class Result, class X, class F>
TILERY_KERNEL void visit_values(InRegisters<ThreadGroup, P> /*storage*/, Bool<Once> /*once*/,
                                Result& result, const X& tile, const F& f) {
  if (Once && !InRegisters<ThreadGroup, P>::first_copy()) return;
  const ThreadCoordOf<X> coord;
  TILERY_UNROLL
  for (int v = 0; v < InRegisters<ThreadGroup, P>::values; ++v) {
    if (coord.inside(v, tile.valid_, typename X::Grain_{}))
      result.values_.set(v, f(tile.values_[v]));
  }
}

template <class ThreadGroup, Spread P, class Result, class X, class Sources>
TILERY_KERNEL void relabel_values(InRegisters<ThreadGroup, P> /*storage*/, Result& result,
                                  const X& tile, Sources /*sources*/) {
  result.values_ = tile.values_;
}

}  // namespace tilery::detail
