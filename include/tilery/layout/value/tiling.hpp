// Divides and products, on values, and how a tiler applies mode by mode. The laws are stated in
// layout/algebra.hpp.
#pragma once

#include <tilery/core/arithmetic.hpp>
#include <tilery/core/config.hpp>
#include <tilery/layout/value/compose.hpp>
#include <tilery/layout/value/invert.hpp>
#include <tilery/layout/value/refusal.hpp>
#include <tilery/layout/value/term.hpp>
#include <tilery/layout/value/tree.hpp>

namespace tilery::detail::algebra {

/// Operation(a, tiler) if the tiler is a layout, and otherwise the same for each of its entries and
/// the mode in that place. Modes with `_` or with no entry stay as they are.
template <auto Operation>
TILERY_KERNEL constexpr Tree mode_by_mode(Trace& trace, const Tree& a, const Tree& tiler) {
  if (tiler.kind() == TreeNode::keep) return a;
  if (tiler.kind() != TreeNode::by_mode) return Operation(trace, a, tiler);
  trace.check(tiler.rank() <= a.rank(), Refusal::tiler_rank);
  Tree result = Tree::tuple();
  for (int i = 0; i < a.rank(); ++i) {
    result.adopt(i < tiler.rank() ? mode_by_mode<Operation>(trace, a.mode(i), tiler.mode(i))
                                  : a.mode(i));
  }
  return result;
}

TILERY_KERNEL constexpr Tree divide_trees(Trace& trace, const Tree& a, const Tree& tile) {
  return compose_trees(trace, a, Tree::tuple(tile, complement_tree(trace, tile, a)));
}

TILERY_KERNEL constexpr Tree zipped_divide_tree(Trace& trace, const Tree& a, const Tree& tiler) {
  if (tiler.kind() == TreeNode::keep) return Tree::tuple(Tree::of(1, 0), a);
  if (tiler.kind() != TreeNode::by_mode) return divide_trees(trace, a, tiler);
  trace.check(tiler.rank() <= a.rank(), Refusal::tiler_rank);
  Tree tile = Tree::tuple();
  Tree rest = Tree::tuple();
  for (int i = 0; i < a.rank(); ++i) {
    if (i < tiler.rank()) {
      const Tree divided = zipped_divide_tree(trace, a.mode(i), tiler.mode(i));
      tile.adopt(divided.mode(0));
      rest.adopt(divided.mode(1));
    } else {
      rest.adopt(a.mode(i));
    }
  }
  return Tree::tuple(tile, rest);
}

TILERY_KERNEL constexpr Tree tiled_divide_tree(Trace& trace, const Tree& a, const Tree& tiler) {
  const Tree zipped = zipped_divide_tree(trace, a, tiler);
  const Tree rest = zipped.mode(1);
  Tree result = Tree::tuple(zipped.mode(0));
  for (int i = 0; i < rest.rank(); ++i) result.adopt(rest.mode(i));
  return result;
}

/// Where the copies of `a` start.
TILERY_KERNEL constexpr Tree copies_of(Trace& trace, const Tree& a, const Tree& b) {
  return compose_trees(trace, complement_tree(trace, a, Tree::of(a.size() * b.cosize(), 1)), b);
}

TILERY_KERNEL constexpr Tree multiply_trees(Trace& trace, const Tree& a, const Tree& b) {
  return Tree::tuple(a, copies_of(trace, a, b));
}

/// The blocked product if `BlockFirst`, and otherwise the raked.
template <bool BlockFirst>
TILERY_KERNEL constexpr Tree zipped_product_tree(Trace& trace, const Tree& a, const Tree& b) {
  const Tree copies = copies_of(trace, a, b.kind() == TreeNode::leaf ? Tree::tuple(b) : b);
  Tree result = Tree::tuple();
  for (int i = 0; i < greatest(a.rank(), b.rank()); ++i) {
    const Tree block = i < a.rank() ? a.mode(i) : Tree::of(1, 0);
    const Tree copy = i < b.rank() ? copies.mode(i) : Tree::of(1, 0);
    result.adopt(BlockFirst ? Tree::tuple(block, copy) : Tree::tuple(copy, block));
  }
  return result;
}

}  // namespace tilery::detail::algebra
