// Tuple: a heterogeneous value for host and device, in which empty elements take no room.
#pragma once

#include <tilery/core/config.hpp>
#include <tilery/core/traits.hpp>

#if TILERY_HOSTED
#include <utility>
#else
namespace std {
template <class T>
struct tuple_size;
template <decltype(sizeof(0)) I, class T>
struct tuple_element;
}  // namespace std
#endif

namespace tilery {
namespace detail {

// The owner is part of a slot's type because two empty bases of one type cannot share an address,
// which would pad a nested tuple.
template <class Owner, int I, class T, bool Empty = __is_empty(T)>
struct Slot {
  T value_;
  Slot() = default;
  TILERY_KERNEL constexpr explicit Slot(const T& element) : value_(element) {}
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
      : Slot<Slots, Is, Ts>(elements)... {}
};
template <>
struct Slots<Sequence<>> {};

template <int I, class Owner, class T>
TILERY_KERNEL constexpr const T& element(const Slot<Owner, I, T, false>& slot) {
  return slot.value_;
}
template <int I, class Owner, class T>
TILERY_KERNEL constexpr T& element(Slot<Owner, I, T, false>& slot) {
  return slot.value_;
}
template <int I, class Owner, class T>
TILERY_KERNEL constexpr T element(const Slot<Owner, I, T, true>& /*slot*/) {
  return {};
}

template <class F, int... Is, class... Ts>
TILERY_KERNEL constexpr decltype(auto) unpack(const Slots<Sequence<Is...>, Ts...>& tuple, F&& f) {
  return f(element<Is>(tuple)...);
}

template <class From, class To>
concept WidensTo = requires(From from) { To{from}; };

}  // namespace detail

template <class... Ts>
struct Tuple : detail::Slots<detail::Indices<sizeof...(Ts)>, Ts...> {
  Tuple() = default;
  TILERY_KERNEL constexpr Tuple(const Ts&... elements)
      : detail::Slots<detail::Indices<sizeof...(Ts)>, Ts...>(elements...) {}

  /// Converts each element, where that loses nothing.
  template <int... Is, class... Us>
    requires(sizeof...(Us) == sizeof...(Ts) && (detail::WidensTo<Us, Ts> && ...))
  TILERY_KERNEL constexpr Tuple(const detail::Slots<detail::Sequence<Is...>, Us...>& other)
      : Tuple(Ts(detail::element<Is>(other))...) {}
};
template <>
struct Tuple<> : detail::Slots<detail::Sequence<>> {};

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
template <int I, class... Ts>
TILERY_KERNEL constexpr auto get(Tuple<Ts...>&& tuple) {
  return get<I>(tuple);
}

namespace detail {

template <class T>
inline constexpr bool is_tuple = false;
template <class... Ts>
inline constexpr bool is_tuple<Tuple<Ts...>> = true;

/// The number of elements of a tuple; 1 for anything else.
template <class T>
inline constexpr int rank_of = 1;
template <class... Ts>
inline constexpr int rank_of<Tuple<Ts...>> = sizeof...(Ts);

/// The elements of all the tuples, in order.
template <int... Is, class... Ts>
TILERY_KERNEL constexpr Tuple<Ts...> join(const Slots<Sequence<Is...>, Ts...>& only = Tuple<>{}) {
  return Tuple<Ts...>(element<Is>(only)...);
}
template <int... Is, class... Ts, int... Js, class... Us, class... Rest>
TILERY_KERNEL constexpr auto join(const Slots<Sequence<Is...>, Ts...>& first,
                                  const Slots<Sequence<Js...>, Us...>& second,
                                  const Rest&... rest) {
  return join(Tuple<Ts..., Us...>(element<Is>(first)..., element<Js>(second)...), rest...);
}

}  // namespace detail
}  // namespace tilery

// Structured bindings.
namespace std {
template <class... Ts>
struct tuple_size<tilery::Tuple<Ts...>> {
  static constexpr decltype(sizeof(0)) value = sizeof...(Ts);
};
template <decltype(sizeof(0)) I, class... Ts>
struct tuple_element<I, tilery::Tuple<Ts...>> {
  using type = decltype(tilery::get<I>(tilery::detail::declare<tilery::Tuple<Ts...>>()));
};
#if !TILERY_HOSTED
template <class... Ts>
struct tuple_size<const tilery::Tuple<Ts...>> : tuple_size<tilery::Tuple<Ts...>> {};
template <decltype(sizeof(0)) I, class... Ts>
struct tuple_element<I, const tilery::Tuple<Ts...>> {
  using type = const typename tuple_element<I, tilery::Tuple<Ts...>>::type;
};
#endif
}  // namespace std
