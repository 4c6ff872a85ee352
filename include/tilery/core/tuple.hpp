// Tuple: a heterogeneous value for host and device, in which empty elements take no room.
#pragma once

#include <tilery/core/config.hpp>
#include <tilery/core/traits.hpp>

namespace tilery {
namespace detail {

// The owner is part of a slot's type because two empty bases of one type cannot share an address,
// which would pad a nested tuple.
template <class Owner, int I, class T, bool Empty = __is_empty(T)>
struct Slot {
  T value;
  Slot() = default;
  TILERY_KERNEL constexpr explicit Slot(const T& element) : value(element) {}
};
template <class Owner, int I, class T>
struct Slot<Owner, I, T, true> {
  Slot() = default;
  TILERY_KERNEL constexpr explicit Slot(const T& /*element*/) {}
};

template <class Is, class... Ts>
struct Slots;
template <int... Is, class... Ts>
struct Slots<Sequence<Is...>, Ts...> : Slot<Slots<Sequence<Is...>, Ts...>, Is, Ts>... {
  Slots() = default;
  TILERY_KERNEL constexpr explicit Slots(const Ts&... elements)
    requires(sizeof...(Ts) > 0)
      : Slot<Slots, Is, Ts>(elements)... {}
};

template <int I, class Owner, class T>
TILERY_KERNEL constexpr const T& element(const Slot<Owner, I, T, false>& slot) {
  return slot.value;
}
template <int I, class Owner, class T>
TILERY_KERNEL constexpr T& element(Slot<Owner, I, T, false>& slot) {
  return slot.value;
}
template <int I, class Owner, class T>
TILERY_KERNEL constexpr T element(const Slot<Owner, I, T, true>& /*slot*/) {
  return {};
}

}  // namespace detail

template <class... Ts>
struct Tuple : detail::Slots<detail::Indices<sizeof...(Ts)>, Ts...> {
  Tuple() = default;
  TILERY_KERNEL constexpr Tuple(const Ts&... elements)
    requires(sizeof...(Ts) > 0)
      : detail::Slots<detail::Indices<sizeof...(Ts)>, Ts...>(elements...) {}
};

template <class... Ts>
TILERY_KERNEL constexpr Tuple<Ts...> make_tuple(Ts... elements) {
  return Tuple<Ts...>(elements...);
}

template <int I, class... Ts>
TILERY_KERNEL constexpr decltype(auto) get(const Tuple<Ts...>& tuple) {
  static_assert(0 <= I && I < sizeof...(Ts), "get<I>: I must be less than the tuple's rank");
  return detail::element<I>(tuple);
}
template <int I, class... Ts>
TILERY_KERNEL constexpr decltype(auto) get(Tuple<Ts...>& tuple) {
  static_assert(0 <= I && I < sizeof...(Ts), "get<I>: I must be less than the tuple's rank");
  return detail::element<I>(tuple);
}

namespace detail {

template <class T>
inline constexpr bool is_tuple = false;
template <class... Ts>
inline constexpr bool is_tuple<Tuple<Ts...>> = true;

template <class F, int... Is, class... Ts>
TILERY_KERNEL constexpr decltype(auto) unpack(const Slots<Sequence<Is...>, Ts...>& tuple, F&& f) {
  return f(element<Is>(tuple)...);
}

}  // namespace detail
}  // namespace tilery
