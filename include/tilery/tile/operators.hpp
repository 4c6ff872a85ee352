// C++'s operators on tiles, and `select`.
#pragma once

#include <tilery/math/arithmetic.hpp>
#include <tilery/tile/promotion.hpp>

namespace tilery {
namespace detail {

template <class F, class... Xs>
TILERY_KERNEL auto apply_integer(const F& f, const Xs&... xs) {
  constexpr bool integers = !is_float<Computed<Xs...>>;
  static_assert(integers, "%, bitwise operators and shifts need integer tiles: see ty::bitcast");
  return apply_as<If<integers, Computed<Xs...>, int32>>(f, xs...);
}

/// As in C++, arithmetic on nothing but bool gives int.
template <class F, class... Xs>
TILERY_KERNEL auto apply_number(const F& f, const Xs&... xs) {
  return apply_as<If<is_same<Computed<Xs...>, bool>, int32, Computed<Xs...>>>(f, xs...);
}

template <class F, class... Xs>
TILERY_KERNEL auto apply_logical(const F& f, const Xs&... xs) {
  return apply_as<bool>(f, xs...);
}

template <class... Xs>
using Quotient = If<is_float<Computed<Xs...>>, fn::Div, fn::Truncdiv>;

}  // namespace detail

#define TILERY_DETAIL_OPERATOR(op, applier, ...)           \
  template <class A, class B>                              \
    requires(detail::Operands<A, B>)                       \
  TILERY_KERNEL auto operator op(const A& a, const B& b) { \
    return detail::applier(detail::__VA_ARGS__{}, a, b);   \
  }
#define TILERY_DETAIL_ASSIGNING_OPERATOR(op, ...)        \
  TILERY_DETAIL_OPERATOR(op, __VA_ARGS__)                \
  template <detail::TileLike A, class B>                 \
    requires(detail::Operands<A, B>)                     \
  TILERY_KERNEL A& operator op## = (A & a, const B& b) { \
    return a = a op b;                                   \
  }

TILERY_DETAIL_ASSIGNING_OPERATOR(+, apply_number, fn::Add)
TILERY_DETAIL_ASSIGNING_OPERATOR(-, apply_number, fn::Sub)
TILERY_DETAIL_ASSIGNING_OPERATOR(*, apply_number, fn::Mul)
TILERY_DETAIL_ASSIGNING_OPERATOR(/, apply_number, Quotient<A, B>)
TILERY_DETAIL_ASSIGNING_OPERATOR(%, apply_integer, fn::Modulo)
TILERY_DETAIL_ASSIGNING_OPERATOR(&, apply_integer, fn::BitAnd)
TILERY_DETAIL_ASSIGNING_OPERATOR(|, apply_integer, fn::BitOr)
TILERY_DETAIL_ASSIGNING_OPERATOR(^, apply_integer, fn::BitXor)
TILERY_DETAIL_ASSIGNING_OPERATOR(<<, apply_integer, fn::ShiftLeft)
TILERY_DETAIL_ASSIGNING_OPERATOR(>>, apply_integer, fn::ShiftRight)
TILERY_DETAIL_OPERATOR(==, apply_exact, fn::Equal)
TILERY_DETAIL_OPERATOR(!=, apply_exact, fn::NotEqual)
TILERY_DETAIL_OPERATOR(<, apply_exact, fn::Less)
TILERY_DETAIL_OPERATOR(<=, apply_exact, fn::LessEqual)
TILERY_DETAIL_OPERATOR(>, apply_exact, fn::Greater)
TILERY_DETAIL_OPERATOR(>=, apply_exact, fn::GreaterEqual)
TILERY_DETAIL_OPERATOR(&&, apply_logical, fn::BitAnd)
TILERY_DETAIL_OPERATOR(||, apply_logical, fn::BitOr)
#undef TILERY_DETAIL_ASSIGNING_OPERATOR
#undef TILERY_DETAIL_OPERATOR

template <detail::TileLike X>
TILERY_KERNEL auto operator-(const X& x) {
  return detail::apply_number(detail::fn::Neg{}, x);
}

template <detail::TileLike X>
TILERY_KERNEL auto operator~(const X& x) {
  return detail::apply_integer(detail::fn::BitNot{}, x);
}

template <detail::TileLike X>
TILERY_KERNEL auto operator!(const X& x) {
  return detail::apply_logical(detail::fn::BitXor{}, x, true);
}

/// `a` where `condition` holds, else `b`.
template <class Condition, class A, class B>
  requires(detail::Operands<Condition, A, B>)
TILERY_KERNEL auto select(const Condition& condition, const A& a, const B& b) {
  using T = detail::Promoted<!detail::Operands<A, B>, A, B>;
  return detail::map_zipped([](bool first, T x, T y) { return first ? x : y; },
                            detail::as<bool>(condition), detail::as<T>(a), detail::as<T>(b));
}

}  // namespace tilery
