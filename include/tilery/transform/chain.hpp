// Chain: transforms applied one after another. One that ends in a single dimension describes
// memory, and with a pointer makes a view for tile loads and stores.
#pragma once

#include <tilery/core/arithmetic.hpp>
#include <tilery/core/array.hpp>
#include <tilery/core/checked.hpp>
#include <tilery/core/config.hpp>
#include <tilery/core/error.hpp>
#include <tilery/core/traits.hpp>
#include <tilery/core/tuple.hpp>
#include <tilery/transform/transform.hpp>

namespace tilery {
namespace detail::rules {

template <class Top, class Below>
struct SeriesRule : Tuple<Top, Below> {
  static constexpr int uppers = Top::uppers;
  static constexpr int lowers = Below::lowers;
  static constexpr bool affine = Top::affine && Below::affine;

  TILERY_KERNEL constexpr decltype(auto) top() const { return get<0>(*this); }
  TILERY_KERNEL constexpr decltype(auto) below() const { return get<1>(*this); }
  TILERY_KERNEL constexpr auto lengths() const { return top().lengths(); }

  TILERY_KERNEL constexpr bool down(const int64* upper, int64* lower) const {
    Array<int64, Top::lowers> middle{};
    const bool valid = top().down(upper, middle.items);
    return below().down(middle.items, lower) && valid;
  }
  TILERY_KERNEL constexpr void up(const int64* lower, int64* upper) const {
    Array<int64, Top::lowers> middle{};
    below().up(lower, middle.items);
    top().up(middle.items, upper);
  }
  TILERY_KERNEL constexpr bool fits(const int64* lengths) const {
    return has_no_coordinates(below()) || below().fits(lengths);
  }
  TILERY_KERNEL constexpr int64 trace(const Run* upper, Run* lower) const {
    Array<Run, Top::lowers> middle{};
    const int64 divides = top().trace(upper, middle.items);
    return divides | below().trace(middle.items, lower);
  }
};

/// A coordinate as it stands below each stage of a rule.
template <class Rule>
struct Trail {
  Array<int64, Rule::lowers> lower{};

  TILERY_KERNEL constexpr const int64* end() const { return lower.items; }
  TILERY_KERNEL constexpr bool start(const Rule& rule, const int64* upper) {
    return rule.down(upper, lower.items);
  }
  TILERY_KERNEL constexpr bool move(const Rule& rule, const int64* before, const int64* after) {
    return advance(rule, before, after, lower.items);
  }
};
template <class Top, class Below>
struct Trail<SeriesRule<Top, Below>> {
  using Rule = SeriesRule<Top, Below>;
  Trail<Top> top;
  Trail<Below> below;

  TILERY_KERNEL constexpr const int64* end() const { return below.end(); }
  TILERY_KERNEL constexpr bool start(const Rule& rule, const int64* upper) {
    const bool valid = top.start(rule.top(), upper);
    return below.start(rule.below(), top.end()) && valid;
  }
  TILERY_KERNEL constexpr bool move(const Rule& rule, const int64* before, const int64* after) {
    const Trail<Top> old = top;
    const bool valid = top.move(rule.top(), before, after);
    return below.move(rule.below(), old.end(), top.end()) && valid;
  }
};

}  // namespace detail::rules

namespace transform {

/// Where a coordinate lies in memory. The offset means nothing unless it is valid.
struct Location {
  int64 offset;
  bool valid;
};

/// A position in a chain that moves by steps. Law: after any moves, it equals a cursor made anew at
/// its coordinate. It may leave the lengths and come back.
template <class Rule>
class Cursor {
 public:
  TILERY_KERNEL constexpr Cursor(const Rule& rule, const detail::Array<int64, Rule::uppers>& upper)
      : rule_(rule), upper_(upper), off_border_(trail_.start(rule, upper.items)) {}

  template <class... Step>
  TILERY_KERNEL constexpr void move(const Step&... step) {
    const auto before = upper_;
    const auto by = detail::rules::coordinate<Rule::uppers>(step...);
    TILERY_UNROLL
    for (int i = 0; i < Rule::uppers; ++i) upper_[i] += by[i];
    off_border_ = trail_.move(rule_, before.items, upper_.items);
  }

  TILERY_KERNEL constexpr auto upper() const {
    return detail::rules::to_tuple(upper_.items, detail::Indices<Rule::uppers>{});
  }
  TILERY_KERNEL constexpr auto lower() const {
    return detail::rules::to_tuple(trail_.end(), detail::Indices<Rule::lowers>{});
  }
  TILERY_KERNEL constexpr bool valid() const {
    return off_border_ && detail::rules::is_inside(rule_, upper_);
  }

 private:
  Rule rule_;
  detail::Array<int64, Rule::uppers> upper_;
  detail::rules::Trail<Rule> trail_;
  bool off_border_;
};

/// What `chain` returns. It is a transform too, so chains nest.
template <class Rule>
class Chain : public Transform<Rule> {
 public:
  /// Whether, along any line, the valid coordinates are one interval with evenly spaced offsets.
  static constexpr bool affine_ = Rule::affine;

  Chain() = default;
  TILERY_KERNEL constexpr explicit Chain(const Transform<Rule>& stages) : Transform<Rule>(stages) {}

  template <class... Upper>
  TILERY_KERNEL constexpr Cursor<Rule> cursor(const Upper&... upper) const {
    return {rule(), detail::rules::coordinate<Rule::uppers>(upper...)};
  }

  /// For a coordinate inside lengths(), which is not checked: `valid` tells only of pads' borders.
  template <class... Upper>
  TILERY_KERNEL constexpr Location locate(const Upper&... upper) const {
    static_assert(Rule::lowers == 1, "a chain must end in one dimension to describe memory");
    detail::Array<int64, Rule::lowers> lower{};
    const bool valid =
        rule().down(detail::rules::coordinate<Rule::uppers>(upper...).items, lower.items);
    return {lower[0], valid};
  }

  /// A power of two g <= limit that divides the last length, such that each aligned group of g
  /// coordinates along the last dimension is either all invalid, or all valid with consecutive
  /// offsets that start at a multiple of g. It is the largest that each stage alone can vouch for.
  TILERY_KERNEL constexpr int vector_width(int limit) const {
    static_assert(Rule::lowers == 1, "a chain must end in one dimension to describe memory");
    constexpr int last = Rule::uppers - 1;
    if constexpr (last < 0) {
      return 1;
    } else {
      const auto lengths = detail::rules::to_array(rule().lengths());
      detail::Array<detail::rules::Run, Rule::uppers> upper{};
      detail::Array<detail::rules::Run, Rule::lowers> lower{};
      TILERY_UNROLL
      for (int i = 0; i < last; ++i) upper[i].residue = lengths[i] == 1 ? 0 : 1;
      upper[last].step = 1;

      int64 divides = rule().trace(upper.items, lower.items) | lengths[last];
      divides |= lower[0].step == 1 ? lower[0].residue : 1;
      divides |= detail::ceil_power_of_two<int64>(detail::greatest(limit, 1) / 2 + 1);
      return int(divides & -divides);
    }
  }

 private:
  TILERY_KERNEL constexpr const Rule& rule() const {
    return detail::rules::RuleOf::get<Transform<Rule>>(*this);
  }
};

/// The stages from the uppermost down: each one's lower coordinates are the next one's upper.
template <class Top, class... Rest>
TILERY_KERNEL constexpr auto chain(const Transform<Top>& top, const Transform<Rest>&... rest) {
  if constexpr (sizeof...(Rest) == 0) {
    return Chain<Top>(top);
  } else {
    const auto below = chain(rest...);
    constexpr bool ranks_meet = Top::lowers == decltype(below)::rank;
    static_assert(ranks_meet,
                  "chain: each stage must give as many dimensions as the next one takes");
    if constexpr (ranks_meet) {
      const Top& rule = detail::rules::RuleOf::get(top);
      detail::require(detail::rules::has_no_coordinates(rule) ||
                          rule.fits(detail::rules::to_array(below.lengths()).items),
                      "chain: each stage must stay inside the next one's lengths");
      return chain(detail::rules::make_transform<detail::rules::SeriesRule>(
          rule, detail::rules::RuleOf::get(below)));
    } else {
      return below;
    }
  }
}

}  // namespace transform
}  // namespace tilery
