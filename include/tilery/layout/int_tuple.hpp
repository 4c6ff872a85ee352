// Structure and arithmetic of nested tuples of integers. A result is static wherever the inputs
// that it depends on are, and is otherwise an int64.
#pragma once

#include <tilery/core/arithmetic.hpp>
#include <tilery/core/config.hpp>
#include <tilery/core/int.hpp>
#include <tilery/core/traits.hpp>
#include <tilery/core/tuple.hpp>
#include <tilery/layout/coordinate.hpp>

namespace tilery {
namespace detail {

template <class T>
inline constexpr int depth_of = 0;
template <class... Ts>
inline constexpr int depth_of<Tuple<Ts...>> = 1;
template <class T, class... Ts>
inline constexpr int depth_of<Tuple<T, Ts...>> = greatest(1 + depth_of<T>, depth_of<Tuple<Ts...>>);

template <Integer T>
TILERY_KERNEL constexpr Tuple<T> leaves(T leaf) {
  return {leaf};
}
template <int... Is, class... Ts>
TILERY_KERNEL constexpr auto leaves([[maybe_unused]] const Slots<Sequence<Is...>, Ts...>& t) {
  return join(leaves(element<Is>(t))...);
}

template <int... Is, class... Ts>
TILERY_KERNEL constexpr auto sum_of([[maybe_unused]] const Slots<Sequence<Is...>, Ts...>& t) {
  return (_0{} + ... + widen(element<Is>(t)));
}

template <int... Is, class... As, class B>
TILERY_KERNEL constexpr auto dot_of([[maybe_unused]] const Slots<Sequence<Is...>, As...>& a,
                                    [[maybe_unused]] const B& b) {
  return (_0{} + ... + times(element<Is>(a), get<Is>(b)));
}

template <bool Greatest, int I = 0, class Flat>
TILERY_KERNEL constexpr auto extreme_of(const Flat& flat) {
  static_assert(rank_of<Flat> > 0, "min and max need at least one integer");
  const auto first = widen(get<I>(flat));
  if constexpr (I + 1 >= rank_of<Flat>) {
    return first;
  } else {
    const auto rest = extreme_of<Greatest, I + 1>(flat);
    if constexpr (is_static_v<decltype(first)> && is_static_v<decltype(rest)>) {
      return If<(decltype(first < rest)::value == Greatest), decltype(rest), decltype(first)>{};
    } else {
      return Greatest ? greatest<int64>(first, rest) : least<int64>(first, rest);
    }
  }
}

/// a && b, static where the answer does not depend on a run-time operand.
template <class A, class B>
TILERY_KERNEL constexpr auto both(A a, B b) {
  if constexpr (is_same<A, Bool<true>> || is_same<B, Bool<false>>) {
    return b;
  } else if constexpr (is_same<B, Bool<true>> || is_same<A, Bool<false>>) {
    return a;
  } else {
    return a && b;
  }
}

/// Whether each leaf of `a` equals the leaf in its place in `b` or, if `BySize`, the product of
/// whatever is in that place.
template <bool BySize, int I = 0, class A, class B>
TILERY_KERNEL constexpr auto matches(const A& a, const B& b) {
  if constexpr (!(BySize ? is_coarser<A, B> : is_congruent<A, B>)) {
    return Bool<false>{};
  } else if constexpr (!is_tuple<A>) {
    return widen(a) == product(b);
  } else if constexpr (I == rank_of<A>) {
    return Bool<true>{};
  } else {
    return both(matches<BySize>(get<I>(a), get<I>(b)), matches<BySize, I + 1>(a, b));
  }
}

template <class T>
TILERY_KERNEL constexpr auto negation(T truth) {
  if constexpr (is_static_v<T>) {
    return Bool<!T::value>{};
  } else {
    return !truth;
  }
}

template <int I, class F, class... Tuples>
TILERY_KERNEL constexpr auto apply_at(F& f, const Tuples&... tuples) {
  return f(get<I>(tuples)...);
}
template <int... Is, class F, class... Tuples>
TILERY_KERNEL constexpr auto map_over(Sequence<Is...>, [[maybe_unused]] F& f,
                                      [[maybe_unused]] const Tuples&... tuples) {
  return Tuple<decltype(apply_at<Is>(f, tuples...))...>{apply_at<Is>(f, tuples...)...};
}

}  // namespace detail

/// get<I, J>(t) is get<J>(get<I>(t)).
template <int I, int J, int... Rest, class T>
TILERY_KERNEL constexpr auto get(const T& t) {
  return get<J, Rest...>(get<I>(t));
}

/// The tuple of f(a[i], b[i], ...), for tuples of one rank.
template <class F, class... Ts, class... Others>
  requires(detail::is_tuple<Others> && ...)
TILERY_KERNEL constexpr auto map(F f, const Tuple<Ts...>& first, const Others&... others) {
  static_assert(((detail::rank_of<Others> == sizeof...(Ts)) && ...),
                "map: the tuples must have one rank");
  return detail::map_over(detail::Indices<sizeof...(Ts)>{}, f, first, others...);
}

/// The number of outermost elements; 1 for an integer.
template <class T>
  requires(detail::is_tuple<T> || detail::Integer<T>)
TILERY_KERNEL constexpr Int<detail::rank_of<T>> rank(const T& /*t*/) {
  return {};
}

/// 0 for an integer, 1 for a flat tuple, and so on.
template <class T>
  requires(detail::is_tuple<T> || detail::Integer<T>)
TILERY_KERNEL constexpr Int<detail::depth_of<T>> depth(const T& /*t*/) {
  return {};
}

/// The number of coordinates of a shape.
template <detail::IntTuple T>
TILERY_KERNEL constexpr auto size(const T& t) {
  return product(t);
}

/// The integers in order, without nesting. An integer stays an integer.
template <detail::IntTuple T>
TILERY_KERNEL constexpr auto flatten(const T& t) {
  if constexpr (detail::is_tuple<T>) {
    return detail::leaves(t);
  } else {
    return t;
  }
}

template <detail::IntTuple T>
TILERY_KERNEL constexpr auto sum(const T& t) {
  return detail::sum_of(detail::leaves(t));
}

template <detail::IntTuple T>
TILERY_KERNEL constexpr auto min(const T& t) {
  return detail::extreme_of<false>(detail::leaves(t));
}

template <detail::IntTuple T>
TILERY_KERNEL constexpr auto max(const T& t) {
  return detail::extreme_of<true>(detail::leaves(t));
}

template <detail::IntTuple A, detail::IntTuple B>
TILERY_KERNEL constexpr auto inner_product(const A& a, const B& b) {
  static_assert(detail::is_congruent<A, B>, "inner_product: the tuples must have one nesting");
  if constexpr (detail::is_congruent<A, B>) {
    return detail::dot_of(detail::leaves(a), detail::leaves(b));
  } else {
    return _0{};
  }
}

namespace detail {

struct CeilDivide {
  template <class A, class B>
  TILERY_KERNEL constexpr auto operator()(const A& a, const B& b) const {
    if constexpr (is_tuple<A>) {
      return tilery::map(*this, a, b);
    } else if constexpr (is_int<A> && is_int<B>) {
      return Int<A::value / B::value + (A::value % B::value > 0 ? 1 : 0)>{};
    } else {
      return widen(a) / widen(b) + (widen(a) % widen(b) > 0 ? 1 : 0);
    }
  }
};

}  // namespace detail

/// Each integer of `a` over the positive one in its place in `b`, rounded up.
template <detail::IntTuple A, detail::IntTuple B>
TILERY_KERNEL constexpr auto ceil_div(const A& a, const B& b) {
  static_assert(detail::is_congruent<A, B>, "ceil_div: the tuples must have one nesting");
  if constexpr (detail::is_congruent<A, B>) {
    return detail::CeilDivide{}(a, b);
  } else {
    return a;
  }
}

/// Whether two tuples have the same nesting.
template <detail::IntTuple A, detail::IntTuple B>
TILERY_KERNEL constexpr Bool<detail::is_congruent<A, B>> congruent(const A& /*a*/, const B& /*b*/) {
  return {};
}

/// Whether shape `b` is shape `a` with some extents split into factors, so that it takes every
/// coordinate that `a` does.
template <detail::IntTuple A, detail::IntTuple B>
TILERY_KERNEL constexpr auto compatible(const A& a, const B& b) {
  return detail::matches<true>(a, b);
}

/// The same nesting and the same values, whether static or not.
template <detail::IntTuple... As, detail::IntTuple... Bs>
TILERY_KERNEL constexpr auto operator==(const Tuple<As...>& a, const Tuple<Bs...>& b) {
  return detail::matches<false>(a, b);
}
template <detail::IntTuple... As, detail::IntTuple... Bs>
TILERY_KERNEL constexpr auto operator!=(const Tuple<As...>& a, const Tuple<Bs...>& b) {
  return detail::negation(detail::matches<false>(a, b));
}

}  // namespace tilery
