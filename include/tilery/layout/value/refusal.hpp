// The reasons for which the layout algebra refuses its operands, at compile time and at run time.
#pragma once

#include <tilery/core/config.hpp>

// Macros, because a static_assert's message must be a literal.
#define TILERY_RULE_EXTENT "the layout algebra needs positive extents"
#define TILERY_RULE_NEGATIVE_INDEX "composition: the second layout must have no negative stride"
#define TILERY_RULE_INDIVISIBLE                                                                 \
  "composition: a mode of the second layout must divide evenly where it crosses a mode of the " \
  "first"
#define TILERY_RULE_CARRY \
  "composition: the second layout's modes must not add up across a mode of the first"
#define TILERY_RULE_COMPLEMENT                                                                   \
  "complement: in order of stride, each stride must be a positive multiple of the extent times " \
  "the stride before it"
#define TILERY_RULE_LEFT_INVERSE                                                                 \
  "left_inverse: modes must not overlap, and in order of stride each stride must be a positive " \
  "multiple of the one before it"
#define TILERY_RULE_TILER_RANK "a tiler must have no more entries than the layout has modes"

namespace tilery::detail::algebra {

enum class Refusal : uint8 {
  none,
  extent,
  negative_index,
  indivisible,
  carry,
  complement,
  left_inverse,
  tiler_rank
};

TILERY_KERNEL constexpr const char* rule_of(Refusal refusal) {
  if (refusal == Refusal::extent) return TILERY_RULE_EXTENT;
  if (refusal == Refusal::negative_index) return TILERY_RULE_NEGATIVE_INDEX;
  if (refusal == Refusal::indivisible) return TILERY_RULE_INDIVISIBLE;
  if (refusal == Refusal::carry) return TILERY_RULE_CARRY;
  if (refusal == Refusal::complement) return TILERY_RULE_COMPLEMENT;
  if (refusal == Refusal::left_inverse) return TILERY_RULE_LEFT_INVERSE;
  return TILERY_RULE_TILER_RANK;
}

template <Refusal R>
struct StaticRefusal {
  static_assert(R != Refusal::extent, TILERY_RULE_EXTENT);
  static_assert(R != Refusal::negative_index, TILERY_RULE_NEGATIVE_INDEX);
  static_assert(R != Refusal::indivisible, TILERY_RULE_INDIVISIBLE);
  static_assert(R != Refusal::carry, TILERY_RULE_CARRY);
  static_assert(R != Refusal::complement, TILERY_RULE_COMPLEMENT);
  static_assert(R != Refusal::left_inverse, TILERY_RULE_LEFT_INVERSE);
  static_assert(R != Refusal::tiler_rank, TILERY_RULE_TILER_RANK);
};

}  // namespace tilery::detail::algebra

#undef TILERY_RULE_EXTENT
#undef TILERY_RULE_NEGATIVE_INDEX
#undef TILERY_RULE_INDIVISIBLE
#undef TILERY_RULE_CARRY
#undef TILERY_RULE_COMPLEMENT
#undef TILERY_RULE_LEFT_INVERSE
#undef TILERY_RULE_TILER_RANK
