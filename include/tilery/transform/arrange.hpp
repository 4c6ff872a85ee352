// Arranging dimensions: transforms side by side, and upper dimensions in another order.
#pragma once

#include <tilery/core/array.hpp>
#include <tilery/core/config.hpp>
#include <tilery/core/traits.hpp>
#include <tilery/core/tuple.hpp>
#include <tilery/transform/transform.hpp>

namespace tilery {
namespace detail::rules {

template <class Left, class Right>
struct BesideRule : Tuple<Left, Right> {
  static constexpr int uppers = Left::uppers + Right::uppers;
  static constexpr int lowers = Left::lowers + Right::lowers;
  static constexpr bool affine = Left::affine && Right::affine;

  TILERY_KERNEL constexpr decltype(auto) left() const { return get<0>(*this); }
  TILERY_KERNEL constexpr decltype(auto) right() const { return get<1>(*this); }
  TILERY_KERNEL constexpr auto lengths() const { return join(left().lengths(), right().lengths()); }

  TILERY_KERNEL constexpr bool down(const int64* upper, int64* lower) const {
    const bool valid = left().down(upper, lower);
    return right().down(upper + Left::uppers, lower + Left::lowers) && valid;
  }
  TILERY_KERNEL constexpr bool advance(const int64* before, const int64* after,
                                       int64* lower) const {
    const bool valid = detail::rules::advance(left(), before, after, lower);
    return detail::rules::advance(right(), before + Left::uppers, after + Left::uppers,
                                  lower + Left::lowers) &&
           valid;
  }
  TILERY_KERNEL constexpr void up(const int64* lower, int64* upper) const {
    left().up(lower, upper);
    right().up(lower + Left::lowers, upper + Left::uppers);
  }
  TILERY_KERNEL constexpr bool fits(const int64* lengths) const {
    return left().fits(lengths) && right().fits(lengths + Left::lowers);
  }
  TILERY_KERNEL constexpr int64 trace(const Run* upper, Run* lower) const {
    return left().trace(upper, lower) | right().trace(upper + Left::uppers, lower + Left::lowers);
  }
};

template <class Inner, int... Order>
struct PermuteRule : Tuple<Inner> {
  static constexpr int uppers = Inner::uppers;
  static constexpr int lowers = Inner::lowers;
  static constexpr bool affine = Inner::affine;

  TILERY_KERNEL constexpr decltype(auto) inner() const { return get<0>(*this); }
  TILERY_KERNEL constexpr auto lengths() const {
    return tilery::make_tuple(get<Order>(inner().lengths())...);
  }

  template <class T>
  TILERY_KERNEL static constexpr Array<T, uppers> in_inner_order(const T* upper) {
    Array<T, uppers> result{};
    ((result[Order] = *upper++), ...);
    return result;
  }

  TILERY_KERNEL constexpr bool down(const int64* upper, int64* lower) const {
    return inner().down(in_inner_order(upper).items, lower);
  }
  TILERY_KERNEL constexpr bool advance(const int64* before, const int64* after,
                                       int64* lower) const {
    return detail::rules::advance(inner(), in_inner_order(before).items,
                                  in_inner_order(after).items, lower);
  }
  TILERY_KERNEL constexpr void up(const int64* lower, int64* upper) const {
    Array<int64, uppers> found{};
    inner().up(lower, found.items);
    ((*upper++ = found[Order]), ...);
  }
  TILERY_KERNEL constexpr bool fits(const int64* lengths) const { return inner().fits(lengths); }
  TILERY_KERNEL constexpr int64 trace(const Run* upper, Run* lower) const {
    return inner().trace(in_inner_order(upper).items, lower);
  }
};

}  // namespace detail::rules

namespace transform {

/// Transforms side by side: each takes the next upper dimensions and gives the next lower ones.
template <class First, class... Rest>
TILERY_KERNEL constexpr auto beside(const Transform<First>& first, const Transform<Rest>&... rest) {
  if constexpr (sizeof...(Rest) == 0) {
    return first;
  } else {
    return detail::rules::make_transform<detail::rules::BesideRule>(
        detail::rules::RuleOf::get(first), detail::rules::RuleOf::get(beside(rest...)));
  }
}

/// `inner` with its upper dimensions reordered: the result's i-th is `inner`'s Order[i]-th.
template <int... Order, class Inner>
TILERY_KERNEL constexpr auto permute(const Transform<Inner>& inner) {
  constexpr int rank = Inner::uppers;
  constexpr uint64 named = ((0 <= Order && Order < rank ? uint64{1} << (Order & 63) : 0) | ... | 0);
  static_assert(sizeof...(Order) == rank && named + 1 == uint64{1} << rank,
                "permute: the order must name each upper dimension once");
  using Rule = detail::rules::PermuteRule<Inner, Order...>;
  return Transform<Rule>(Rule{{detail::rules::RuleOf::get(inner)}});
}

}  // namespace transform
}  // namespace tilery
