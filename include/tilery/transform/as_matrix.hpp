// as_matrix: a strided tensor of any rank, seen as rows and columns.
#pragma once

#include <tilery/core/config.hpp>
#include <tilery/core/int.hpp>
#include <tilery/core/traits.hpp>
#include <tilery/core/tuple.hpp>
#include <tilery/transform/arrange.hpp>
#include <tilery/transform/chain.hpp>
#include <tilery/transform/embed.hpp>
#include <tilery/transform/merge.hpp>
#include <tilery/transform/transform.hpp>

namespace tilery {
namespace detail::rules {

template <int First, class Lengths, int... Is>
TILERY_KERNEL constexpr auto merge_part([[maybe_unused]] const Lengths& lengths, Sequence<Is...>) {
  return unchecked_merge(get<First + Is>(lengths)...);
}

template <class... Lengths, class... Strides, int... Is>
TILERY_KERNEL constexpr auto embed_part([[maybe_unused]] const Tuple<Lengths...>& lengths,
                                        [[maybe_unused]] const Tuple<Strides...>& strides,
                                        Sequence<Is...>) {
  if constexpr ((Integer<Lengths> && ...)) {
    return transform::embed(lengths, strides);
  } else {
    return make_transform<EmbedRule>(tilery::make_tuple(length_of(get<Is>(lengths))...),
                                     tilery::make_tuple(widen(get<Is>(strides))...));
  }
}

}  // namespace detail::rules

namespace transform {

/// chain(beside(merge(the first RowRank lengths), merge(the rest)), embed(lengths, strides)).
/// Either group may be empty, which makes a length of 1.
template <int RowRank, detail::rules::Length... Lengths, detail::Integer... Strides>
TILERY_KERNEL constexpr auto as_matrix(const Tuple<Lengths...>& lengths,
                                       const Tuple<Strides...>& strides) {
  constexpr int rank = sizeof...(Lengths);
  static_assert(sizeof...(Strides) == rank, "as_matrix: needs one stride for each length");
  static_assert(0 <= RowRank && RowRank <= rank, "as_matrix: more row dimensions than lengths");
  const auto below = detail::rules::embed_part(lengths, strides, detail::Indices<rank>{});
  const auto top =
      beside(detail::rules::merge_part<0>(lengths, detail::Indices<RowRank>{}),
             detail::rules::merge_part<RowRank>(lengths, detail::Indices<rank - RowRank>{}));
  return chain(detail::rules::make_transform<detail::rules::SeriesRule>(
      detail::rules::RuleOf::get(top), detail::rules::RuleOf::get(below)));
}

}  // namespace transform
}  // namespace tilery
