// The complement and the inverses, on values: the operations that take modes in order of stride.
// The laws are stated in layout/algebra.hpp.
#pragma once

#include <tilery/core/array.hpp>
#include <tilery/core/config.hpp>
#include <tilery/layout/value/compose.hpp>
#include <tilery/layout/value/refusal.hpp>
#include <tilery/layout/value/term.hpp>
#include <tilery/layout/value/tree.hpp>

namespace tilery::detail::algebra {

struct PlacedLeaf {
  Term extent;
  Term stride;
  /// How far the index moves for one step along this mode.
  Term place;
};

/// An insertion sort made of exchanges, since strides need not be known.
TILERY_KERNEL constexpr List<PlacedLeaf, max_layout_modes> by_stride(const Tree& a) {
  List<PlacedLeaf, max_layout_modes> sorted;
  Term place = 1;
  for (const Leaf& leaf : a.leaves()) {
    if (leaf.extent.is(1)) continue;
    sorted.push({leaf.extent, leaf.stride, place});
    place = place * leaf.extent;
    for (int i = sorted.count - 1; i > 0; --i) {
      const PlacedLeaf x = sorted[i - 1];
      const PlacedLeaf y = sorted[i];
      const Term swap = is_less(y.stride, x.stride);
      if (swap.is(0)) break;
      sorted[i - 1] = {choose(swap, y.extent, x.extent), choose(swap, y.stride, x.stride),
                       choose(swap, y.place, x.place)};
      sorted[i] = {choose(swap, x.extent, y.extent), choose(swap, x.stride, y.stride),
                   choose(swap, x.place, y.place)};
    }
  }
  return sorted;
}

/// The size of `whole` is the size to fill.
TILERY_KERNEL constexpr Tree complement_tree(Trace& trace, const Tree& a, const Tree& whole) {
  Leaves gaps;
  Term filled = 1;
  for (const PlacedLeaf& mode : by_stride(a)) {
    const Term idle = is_equal(mode.extent, 1) | is_equal(mode.stride, 0);
    const Term stride = choose(idle, filled, mode.stride);
    trace.check(is_less(0, stride) & is_equal(stride % filled, 0), Refusal::complement);
    const Term gap = stride / filled;
    if (!gap.is(1)) gaps.push({gap, filled});
    filled = stride * choose(is_equal(mode.stride, 0), 1, mode.extent);
  }
  const Term repeats = quotient_up(whole.size(), filled);
  if (!repeats.is(1)) gaps.push({repeats, filled});
  Tree result;
  result.push_flat(gaps);
  return result;
}

TILERY_KERNEL constexpr Tree right_inverse_tree(Trace& /*trace*/, const Tree& a) {
  Leaves inverse;
  Term reached = 1;
  for (const PlacedLeaf& mode : by_stride(a)) {
    const Term extent = choose(is_equal(mode.stride, reached), mode.extent, 1);
    inverse.push({extent, mode.place});
    reached = reached * extent;
  }
  return coalesced(inverse);
}

/// Where each stride divides the next, an offset's digits in those ratios are the coordinate.
TILERY_KERNEL constexpr Tree left_inverse_tree(Trace& trace, const Tree& a) {
  Leaves inverse;
  PlacedLeaf below{1, 1, 0};
  for (const PlacedLeaf& mode : by_stride(a)) {
    const Term idle = is_equal(mode.extent, 1);
    const Term stride = choose(idle, below.stride, mode.stride);
    const Term ratio = stride / below.stride;
    trace.check(idle | (is_equal(stride % below.stride, 0) & is_less(below.extent - 1, ratio)),
                Refusal::left_inverse);
    inverse.push({ratio, below.place});
    below = {choose(idle, below.extent, mode.extent), stride,
             choose(idle, below.place, mode.place)};
  }
  inverse.push({below.extent, below.place});
  return coalesced(inverse);
}

}  // namespace tilery::detail::algebra
