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

inline constexpr int64 int64_max = 0x7fffffffffffffff;

template <class T>
inline constexpr bool is_int = false;
template <int64 N>
inline constexpr bool is_int<Int<N>> = true;

/// A static or run-time integer.
template <class T>
concept Integer = is_int<T> || is_integer<T>;

/// A static integer as it is; any other in 64 bits.
template <Integer T>
TILERY_KERNEL constexpr auto widen(T n) {
  return If<is_int<T>, T, int64>(n);
}

/// a * b in 64 bits. Static if both are, or if either is a static zero.
template <Integer A, Integer B>
TILERY_KERNEL constexpr auto times(A a, B b) {
  if constexpr (is_one_of<Int<0>, A, B>) {
    return Int<0>{};
  } else {
    return widen(a) * widen(b);
  }
}

/// The value of a decimal literal's characters, or -1 if it is not decimal or is too large.
template <char... Characters>
TILERY_KERNEL constexpr int64 decimal() {
  const char text[] = {Characters...};
  if (sizeof(text) > 1 && text[0] == '0') return -1;
  int64 value = 0;
  for (const char c : text) {
    if (c == '\'') continue;
    if (c < '0' || c > '9' || value > (int64_max - (c - '0')) / 10) return -1;
    value = value * 10 + (c - '0');
  }
  return value;
}

}  // namespace detail

namespace literals {

/// 8_c is Int<8>{}.
template <char... Characters>
TILERY_KERNEL constexpr auto operator""_c() {
  constexpr int64 value = detail::decimal<Characters...>();
  static_assert(value >= 0, "a _c literal must be a decimal integer that fits in 64 bits");
  return Int<value>{};
}

}  // namespace literals

using _0 = Int<0>;
using _1 = Int<1>;
using _2 = Int<2>;
using _3 = Int<3>;
using _4 = Int<4>;
using _5 = Int<5>;
using _6 = Int<6>;
using _7 = Int<7>;
using _8 = Int<8>;
using _9 = Int<9>;
using _10 = Int<10>;
using _11 = Int<11>;
using _12 = Int<12>;
using _13 = Int<13>;
using _14 = Int<14>;
using _15 = Int<15>;
using _16 = Int<16>;
using _24 = Int<24>;
using _32 = Int<32>;
using _48 = Int<48>;
using _64 = Int<64>;
using _96 = Int<96>;
using _128 = Int<128>;
using _192 = Int<192>;
using _256 = Int<256>;
using _512 = Int<512>;
using _1024 = Int<1024>;
using _2048 = Int<2048>;
using _4096 = Int<4096>;

}  // namespace tilery
