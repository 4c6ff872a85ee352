// The type in which an elementwise operation computes, and `apply`, which converts to it and maps.
#pragma once

#include <tilery/core/floats.hpp>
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
    return Type<Scalar>{};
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

/// half, bfloat16 and fp8 compute in float and stay float, so that a result is rounded only once.
template <class... Xs>
using Computed = Promoted<false, Xs...>;

template <class T, class F, class... Xs>
TILERY_KERNEL auto apply_as(const F& f, const Xs&... xs) {
  return map_zipped(f, as<T>(xs)...);
}

template <class F, class... Xs>
TILERY_KERNEL auto apply(const F& f, const Xs&... xs) {
  return apply_as<Computed<Xs...>>(f, xs...);
}

/// For functions of real numbers: integers become float.
template <class F, class... Xs>
TILERY_KERNEL auto apply_real(const F& f, const Xs&... xs) {
  return apply_as<If<is_same<Computed<Xs...>, double>, double, float>>(f, xs...);
}

template <class F, class... Xs>
TILERY_KERNEL auto apply_exact(const F& f, const Xs&... xs) {
  return apply_as<Promoted<true, Xs...>>(f, xs...);
}

}  // namespace tilery::detail
