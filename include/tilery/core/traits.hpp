// The few type traits that device code needs, in place of <type_traits> and <utility>.
#pragma once

#include <tilery/core/config.hpp>

namespace tilery::detail {

template <class A, class B>
inline constexpr bool is_same = false;
template <class A>
inline constexpr bool is_same<A, A> = true;

template <class T, class... Choices>
inline constexpr bool is_one_of = (is_same<T, Choices> || ...);

/// False, but only once instantiated: for a static_assert in a branch that must not be reached.
template <class...>
inline constexpr bool never = false;

template <class T>
struct Type {
  using type = T;
};

template <bool Condition, class Then, class Else>
struct Choose : Type<Then> {};
template <class Then, class Else>
struct Choose<false, Then, Else> : Type<Else> {};
template <bool Condition, class Then, class Else>
using If = typename Choose<Condition, Then, Else>::type;

template <class T>
struct Strip : Type<T> {};
template <class T>
struct Strip<const T> : Type<T> {};
template <class T>
struct Strip<T&> : Strip<T> {};
template <class T>
struct Strip<T&&> : Strip<T> {};
/// T without reference and const.
template <class T>
using Plain = typename Strip<T>::type;

/// For unevaluated operands only.
template <class T>
TILERY_KERNEL T declare();

template <class T>
inline constexpr bool is_signed_integer = is_one_of<T, int8, int16, int32, int64, long long>;
template <class T>
inline constexpr bool is_unsigned_integer =
    is_one_of<T, uint8, uint16, uint32, uint64, unsigned long long>;
/// A built-in integer type other than bool and char.
template <class T>
inline constexpr bool is_integer = is_signed_integer<T> || is_unsigned_integer<T>;

/// The unsigned integer of a size in bytes.
template <int Bytes>
using Bits = If<Bytes == 1, uint8, If<Bytes == 2, uint16, If<Bytes == 4, uint32, uint64>>>;

template <int... Is>
struct Sequence {};

template <int N, int... Is>
struct Count : Count<N - 1, N - 1, Is...> {};
template <int... Is>
struct Count<0, Is...> : Type<Sequence<Is...>> {};
/// Sequence<0, 1, ..., N - 1>.
template <int N>
using Indices = typename Count<N>::type;

/// The value of type To that has the bytes of `from`.
template <class To, class From>
TILERY_KERNEL To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From), "bitcast needs two types of one size");
  To to;
#if TILERY_HOSTED
  __builtin_memcpy(static_cast<void*>(&to), &from, sizeof(To));
#else
  memcpy(&to, &from, sizeof(To));
#endif
  return to;
}

}  // namespace tilery::detail
