// Transform: a map from upper coordinates to lower ones, and the interface that all of them share.
//
// Each kind of transform is a rule: a tuple of its parameters, with these members.
//
//   uppers, lowers         how many dimensions it has on each side
//   affine                 whether `down` is an affine map, valid on a convex set
//   lengths()              the upper dimensions' lengths, as a Tuple
//   down(upper, lower)     maps a coordinate; false if it lies in a pad's border
//   up(lower, upper)       the inverse; Transform checks its answer
//   fits(lengths)          whether every valid lower coordinate lies inside these lengths
//   trace(upper, lower)    maps a Run; returns a number that the vector width must divide
//   advance(before, after, lower)    optional: `down(after)`, given that `lower` is `down(before)`
//
// Below a pad, a rule is also handed the border's coordinates, which lie outside its lengths. Its
// result is then ignored but must not be undefined, so rules use wrapping arithmetic.
#pragma once

#include <tilery/core/arithmetic.hpp>
#include <tilery/core/array.hpp>
#include <tilery/core/checked.hpp>
#include <tilery/core/config.hpp>
#include <tilery/core/error.hpp>
#include <tilery/core/int.hpp>
#include <tilery/core/traits.hpp>
#include <tilery/core/tuple.hpp>

namespace tilery {
namespace detail::rules {

/// One dimension's coordinates over the g elements of a vector access, for a power of two g.
/// Element j has `first + j * step`. If g divides `residue`, it divides `first`.
struct Run {
  int64 step = 0;
  int64 residue = 0;
};

template <int... Is, class... Ts>
TILERY_KERNEL constexpr Array<int64, sizeof...(Ts)> to_array(
    [[maybe_unused]] const Slots<Sequence<Is...>, Ts...>& tuple) {
  static_assert((Integer<Ts> && ...), "a transform's coordinates and lengths must be integers");
  return {{int64(element<Is>(tuple))...}};
}

template <int... Is>
TILERY_KERNEL constexpr auto to_tuple([[maybe_unused]] const int64* values, Sequence<Is...>) {
  return tilery::make_tuple(values[Is]...);
}

/// N integers, given one by one or as a tuple.
template <int N, class... Ts>
TILERY_KERNEL constexpr Array<int64, N> coordinate(const Tuple<Ts...>& tuple) {
  static_assert(sizeof...(Ts) == N, "a transform needs one coordinate for each dimension");
  if constexpr (sizeof...(Ts) == N) {
    return to_array(tuple);
  } else {
    return {};
  }
}
template <int N, Integer... Ts>
TILERY_KERNEL constexpr Array<int64, N> coordinate(Ts... values) {
  return coordinate<N>(tilery::make_tuple(values...));
}

template <Integer T>
TILERY_KERNEL constexpr auto checked_length(T length) {
  require(int64(length) >= 0, "a length must not be negative");
  return widen(length);
}

/// The lengths as a tuple. None may be negative, and every partial product must fit in 64 bits.
template <Integer... Lengths>
TILERY_KERNEL constexpr auto checked_lengths(Lengths... lengths) {
  [[maybe_unused]] int64 size = 1;
  ((size = checked_multiply(size, greatest<int64>(lengths, 1))), ...);
  return tilery::make_tuple(checked_length(lengths)...);
}

template <class Rule>
TILERY_KERNEL constexpr bool is_inside(const Rule& rule, const Array<int64, Rule::uppers>& upper) {
  const auto lengths = to_array(rule.lengths());
  bool inside = true;
  for (int i = 0; i < Rule::uppers; ++i) inside &= uint64(upper[i]) < uint64(lengths[i]);
  return inside;
}

template <class Rule>
TILERY_KERNEL constexpr bool has_no_coordinates(const Rule& rule) {
  return !is_inside(rule, {});
}

template <class Rule>
TILERY_KERNEL constexpr bool advance(const Rule& rule, const int64* before, const int64* after,
                                     int64* lower) {
  if constexpr (requires { rule.advance(before, after, lower); }) {
    return rule.advance(before, after, lower);
  } else {
    return rule.down(after, lower);
  }
}

/// The way from a transform to its rule, for the code that combines them.
struct RuleOf {
  template <class T>
  TILERY_KERNEL static constexpr const typename T::Base& get(const T& transform) {
    return transform;
  }
};

}  // namespace detail::rules

namespace transform {

/// Coordinates are passed one by one or as a tuple, and come back as a tuple of int64.
template <class Rule>
class Transform : Rule {
  using Base = Rule;
  friend detail::rules::RuleOf;

 public:
  static constexpr int rank = Rule::uppers;
  static constexpr int lower_rank = Rule::lowers;

  Transform() = default;
  TILERY_KERNEL constexpr explicit Transform(const Rule& rule) : Rule(rule) {}

  TILERY_KERNEL constexpr auto lengths() const { return Rule::lengths(); }

  template <class... Upper>
  TILERY_KERNEL constexpr auto lower(const Upper&... upper) const {
    detail::Array<int64, lower_rank> result{};
    Rule::down(detail::rules::coordinate<rank>(upper...).items, result.items);
    return detail::rules::to_tuple(result.items, detail::Indices<lower_rank>{});
  }

  /// Whether a coordinate lies inside the lengths and outside every pad's border.
  template <class... Upper>
  TILERY_KERNEL constexpr bool valid(const Upper&... upper) const {
    const auto at = detail::rules::coordinate<rank>(upper...);
    detail::Array<int64, lower_rank> unused{};
    return detail::rules::is_inside<Rule>(*this, at) && Rule::down(at.items, unused.items);
  }

  /// Law: lower(upper(x)) == x. It is an error if no coordinate maps to x, or if several do.
  template <class... Lower>
  TILERY_KERNEL constexpr auto upper(const Lower&... lower) const {
    const auto wanted = detail::rules::coordinate<lower_rank>(lower...);
    detail::Array<int64, rank> result{};
    detail::Array<int64, lower_rank> reached{};
    Rule::up(wanted.items, result.items);
    Rule::down(result.items, reached.items);
    bool found = detail::rules::is_inside<Rule>(*this, result);
    for (int i = 0; i < lower_rank; ++i) found &= reached[i] == wanted[i];
    detail::require(found, "upper: no upper coordinate maps to this lower one");
    return detail::rules::to_tuple(result.items, detail::Indices<rank>{});
  }
};

}  // namespace transform

namespace detail::rules {

/// The transform whose rule is Rule<Parameters...>.
template <template <class...> class Rule, class... Parameters>
TILERY_KERNEL constexpr auto make_transform(const Parameters&... parameters) {
  return transform::Transform<Rule<Parameters...>>(Rule<Parameters...>{{parameters...}});
}

}  // namespace detail::rules
}  // namespace tilery
