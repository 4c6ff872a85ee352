// The type in which an elementwise operation computes, and `apply`, which converts to it and maps.
#pragma once

#include <tilery/core/floats.hpp>
#include <tilery/core/limits.hpp>
#include <tilery/tile/map.hpp>
#include <tilery/tile/values.hpp>

namespace tilery::detail {

/// Stands for "no tile yet" while the operands are folded.
struct Undecided {};

/// The common type of two tiles' elements.
template <class A, class B>
TILERY_KERNEL constexpr auto common_type() {
  if constexpr (is_one_of<A, Undecided, bool, B>) {
    return Type<B>{};
  } else if constexpr (is_same<B, bool>) {
    return Type<A>{};
  } else if constexpr (is_float<A> != is_float<B>) {
    return Type<If<is_float<A>, A, B>>{};
  } else {
    using Wider = If<(sizeof(A) > sizeof(B)), A, B>;
    static_assert(is_signed_integer<A> == is_signed_integer<B> ||
                      (is_signed_integer<Wider> && sizeof(A) != sizeof(B)),
                  "neither of these signed and unsigned types holds the other: use ty::cast");
    return Type<Wider>{};
  }
}

/// A scalar takes the tiles' type unless that would lose its kind, or the upper half of a 64-bit
/// integer. `Exact` also keeps it from wrapping, for comparisons.
template <class T, class Scalar, bool Exact>
TILERY_KERNEL constexpr auto type_with_scalar() {
  if constexpr (is_float<T> || is_same<Scalar, bool>) {
    return Type<T>{};
  } else if constexpr (is_float<Scalar>) {
    return Type<float>{};
  } else if constexpr (is_same<T, bool> || (sizeof(Scalar) == 8 && sizeof(T) < 8)) {
    return Type<If<is_signed_integer<T>, int64, Scalar>>{};
  } else if constexpr (Exact && sizeof(T) < 8 && !is_same<T, Scalar>) {
    return Type<If<sizeof(T) < 4 && is_signed_integer<Scalar>, int32, int64>>{};
  } else {
    return Type<T>{};
  }
}

template <class T, bool Scalars, bool Exact, class... Xs>
struct Folded : Type<T> {};
template <class T, bool Scalars, bool Exact, class X, class... Rest>
struct Folded<T, Scalars, Exact, X, Rest...> {
  TILERY_KERNEL static constexpr auto next() {
    if constexpr (TileLike<X> == Scalars) {
      return Type<T>{};
    } else if constexpr (!Scalars) {
      return common_type<T, Widened<Element<X>>>();
    } else if constexpr (is_same<T, Undecided>) {
      return Type<If<is_float<X>, float, Element<X>>>{};
    } else {
      return type_with_scalar<T, Element<X>, Exact>();
    }
  }
  using type = typename Folded<typename decltype(next())::type, Scalars, Exact, Rest...>::type;
};

template <bool Exact, class... Xs>
using Promoted = typename Folded<typename Folded<Undecided, false, Exact, Xs...>::type, true, Exact,
                                 Xs...>::type;

/// Scalars alone promote as tiles do, so a double stays one.
template <class T, class... Xs>
struct Common : Type<T> {};
template <class T, class X, class... Rest>
struct Common<T, X, Rest...>
    : Common<typename decltype(common_type<T, Widened<Element<X>>>())::type, Rest...> {};

/// half, bfloat16 and fp8 compute in float and stay float, so that a result is rounded only once.
template <class... Xs>
using Computed =
    typename If<Operands<Xs...>, Type<Promoted<false, Xs...>>, Common<Undecided, Xs...>>::type;

template <class T, class F, class... Xs>
TILERY_KERNEL auto apply_as(const F& f, const Xs&... xs) {
  if constexpr (Operands<Xs...>) {
    return map_fenced(f, as<T>(xs)...);
  } else {
    return f(as<T>(xs)...);
  }
}

template <class F, class... Xs>
TILERY_KERNEL auto apply(const F& f, const Xs&... xs) {
  return apply_as<Computed<Xs...>>(f, xs...);
}

/// For functions of real numbers: integer tiles become float, and integer scalars alone double.
template <class F, class... Xs>
TILERY_KERNEL auto apply_real(const F& f, const Xs&... xs) {
  using T = Computed<Xs...>;
  return apply_as<If<is_same<T, double> || !(is_float<T> || Operands<Xs...>), double, float>>(
      f, xs...);
}

/// -1, 0 or 1 as x is below, at or above y, for integers of any two types.
template <class X, class Y>
TILERY_KERNEL constexpr int order_of(X x, Y y) {
  const bool x_negative = is_signed_integer<X> && static_cast<int64>(x) < 0;
  const bool y_negative = is_signed_integer<Y> && static_cast<int64>(y) < 0;
  if (x_negative != y_negative) return x_negative ? -1 : 1;
  return static_cast<uint64>(x) < static_cast<uint64>(y)
             ? -1
             : int{static_cast<uint64>(x) != static_cast<uint64>(y)};
}

/// For comparisons. No type holds both a uint64 and a signed integer.
template <class F, class A, class B>
TILERY_KERNEL auto apply_exact(const F& f, const A& a, const B& b) {
  using X = Element<A>;
  using Y = Element<B>;
  if constexpr ((is_signed_integer<X> && is_unsigned_integer<Y> && sizeof(Y) == 8) ||
                (is_signed_integer<Y> && is_unsigned_integer<X> && sizeof(X) == 8)) {
    const auto compare = [f](X x, Y y) { return f(order_of(x, y), 0); };
    if constexpr (Operands<A, B>) {
      return map_zipped(compare, a, b);
    } else {
      return compare(a, b);
    }
  } else {
    return apply_as<
        typename If<Operands<A, B>, Type<Promoted<true, A, B>>, Common<Undecided, A, B>>::type>(
        f, a, b);
  }
}

/// An integer scalar stops at the ends of T's range.
template <class T, class X>
TILERY_KERNEL decltype(auto) saturated(const X& x) {
  if constexpr (!TileLike<X> && is_integer<T> && is_integer<Element<X>>) {
    const Element<X> value = resident(x);
    return T{order_of(value, lowest<T>()) < 0    ? lowest<T>()
             : order_of(value, highest<T>()) > 0 ? highest<T>()
                                                 : static_cast<T>(value)};
  } else {
    return x;
  }
}

/// For minima, maxima and clamps, whose bound must not wrap.
template <class F, class... Xs>
TILERY_KERNEL auto apply_bound(const F& f, const Xs&... xs) {
  return apply_as<Computed<Xs...>>(f, saturated<Computed<Xs...>>(xs)...);
}

}  // namespace tilery::detail
