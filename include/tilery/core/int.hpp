// Int<N>: an integer whose value is part of its type. Arithmetic on two of them stays static.
#pragma once

#include <tilery/core/config.hpp>
#include <tilery/core/traits.hpp>

namespace tilery {

template <int64 N>
struct Int {
  using value_type = detail::If<N == static_cast<int32>(N), int32, int64>;
  static constexpr value_type value = N;
  TILERY_KERNEL constexpr operator value_type() const { return N; }
};

/// The result of comparing static values.
template <bool B>
struct Bool {
  static constexpr bool value = B;
  TILERY_KERNEL constexpr operator bool() const { return B; }
};

#define TILERY_DETAIL_STATIC_OPERATOR(op, Result)                        \
  template <int64 A, int64 B>                                            \
  TILERY_KERNEL constexpr Result<(A op B)> operator op(Int<A>, Int<B>) { \
    return {};                                                           \
  }
TILERY_DETAIL_STATIC_OPERATOR(+, Int)
TILERY_DETAIL_STATIC_OPERATOR(-, Int)
TILERY_DETAIL_STATIC_OPERATOR(*, Int)
TILERY_DETAIL_STATIC_OPERATOR(/, Int)
TILERY_DETAIL_STATIC_OPERATOR(%, Int)
TILERY_DETAIL_STATIC_OPERATOR(==, Bool)
TILERY_DETAIL_STATIC_OPERATOR(!=, Bool)
TILERY_DETAIL_STATIC_OPERATOR(<, Bool)
TILERY_DETAIL_STATIC_OPERATOR(<=, Bool)
TILERY_DETAIL_STATIC_OPERATOR(>, Bool)
TILERY_DETAIL_STATIC_OPERATOR(>=, Bool)
#undef TILERY_DETAIL_STATIC_OPERATOR

template <int64 N>
TILERY_KERNEL constexpr Int<-N> operator-(Int<N>) {
  return {};
}

namespace detail {

template <class T>
inline constexpr bool is_int = false;
template <int64 N>
inline constexpr bool is_int<Int<N>> = true;

/// A static or run-time integer.
template <class T>
concept Integer = is_int<T> || is_integer<T>;

}  // namespace detail

}  // namespace tilery
