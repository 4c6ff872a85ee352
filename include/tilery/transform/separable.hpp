// Chains in which each upper dimension adds a term of its own, both to the offset and to every
// coordinate that a pad tests. A tile of one can be located once a row and once a column.
#pragma once

#include <tilery/transform/arrange.hpp>
#include <tilery/transform/chain.hpp>
#include <tilery/transform/offset.hpp>

namespace tilery::detail::rules {

/// What a pad tests: a coordinate is off its border if 0 <= at < length. For an upper coordinate
/// that passes the earlier guards, |at| <= reach.
struct Guard {
  int64 at;
  int64 length;
  int64 reach;
};

/// `down` is the rule's, but lists the guards rather than test them. Law: if `separable`, then
/// f(x + y) = f(x) + f(y) - f(0), modulo 2^64, for each lower coordinate and each guard's `at`,
/// whenever no dimension is nonzero in both x and y.
template <class Rule>
struct Guarded {
  static constexpr int guards = 0;
  static constexpr bool separable = Rule::affine || Rule::uppers == 1;

  TILERY_KERNEL static constexpr void down(const Rule& rule, const int64* upper, int64* lower,
                                           Guard* /*found*/) {
    rule.down(upper, lower);
  }
};

template <class... Lengths>
struct Guarded<PadRule<Lengths...>> {
  static constexpr int guards = 1;
  static constexpr bool separable = true;

  TILERY_KERNEL static constexpr void down(const PadRule<Lengths...>& rule, const int64* upper,
                                           int64* lower, Guard* found) {
    rule.down(upper, lower);
    *found = {lower[0], rule.length(), get<0>(rule.lengths())};
  }
};

template <class Top, class Below>
struct Guarded<SeriesRule<Top, Below>> {
  static constexpr int guards = Guarded<Top>::guards + Guarded<Below>::guards;
  static constexpr bool separable = Top::uppers == 1 || (Guarded<Top>::separable && Below::affine);

  TILERY_KERNEL static constexpr void down(const SeriesRule<Top, Below>& rule, const int64* upper,
                                           int64* lower, Guard* found) {
    Array<int64, Top::lowers> middle{};
    Guarded<Top>::down(rule.top(), upper, middle.items, found);
    Guarded<Below>::down(rule.below(), middle.items, lower, found + Guarded<Top>::guards);
  }
};

template <class Left, class Right>
struct Guarded<BesideRule<Left, Right>> {
  static constexpr int guards = Guarded<Left>::guards + Guarded<Right>::guards;
  static constexpr bool separable = Guarded<Left>::separable && Guarded<Right>::separable;

  TILERY_KERNEL static constexpr void down(const BesideRule<Left, Right>& rule, const int64* upper,
                                           int64* lower, Guard* found) {
    Guarded<Left>::down(rule.left(), upper, lower, found);
    Guarded<Right>::down(rule.right(), upper + Left::uppers, lower + Left::lowers,
                         found + Guarded<Left>::guards);
  }
};

template <class Inner, int... Order>
struct Guarded<PermuteRule<Inner, Order...>> : Guarded<Inner> {
  TILERY_KERNEL static constexpr void down(const PermuteRule<Inner, Order...>& rule,
                                           const int64* upper, int64* lower, Guard* found) {
    Guarded<Inner>::down(rule.inner(), rule.in_inner_order(upper).items, lower, found);
  }
};

template <class Map>
inline constexpr bool is_separable = false;
template <class Rule>
inline constexpr bool is_separable<transform::Chain<Rule>> = Guarded<Rule>::separable;

template <int Guards>
struct Probe {
  static constexpr int count = Guards;
  int64 offset;
  Array<Guard, Guards> guards;
};

template <class Rule>
TILERY_KERNEL constexpr auto probe(const transform::Transform<Rule>& chain,
                                   const Array<int64, Rule::uppers>& upper) {
  Probe<Guarded<Rule>::guards> found{};
  Guarded<Rule>::down(RuleOf::get(chain), upper.items, &found.offset, found.guards.items);
  return found;
}

}  // namespace tilery::detail::rules
