// Tree: a nested layout, or a tiler, as a value of fixed capacity.
//
// Its nodes are in the order in which they are written: ((2,3),4):((1,2),6) is
//
//   tuple of 2 | tuple of 2 | 2:1 | 3:2 | 4:6
#pragma once

#include <tilery/core/array.hpp>
#include <tilery/core/config.hpp>
#include <tilery/layout/value/term.hpp>

namespace tilery::detail::algebra {

/// The most nodes in a layout: each integer mode and each tuple is one.
inline constexpr int max_layout_modes = 64;

struct Leaf {
  Term extent;
  Term stride;
};

/// A flat layout, first mode fastest.
using Leaves = List<Leaf, max_layout_modes>;

struct TreeNode {
  /// Only tilers have the last two: a tuple that applies mode by mode, and `_`.
  enum Kind : uint8 { leaf, tuple, by_mode, keep };

  Kind kind = leaf;
  int children = 0;
  Leaf mode;
};

/// The index just past the subtree that starts at `at`.
template <class Nodes>
TILERY_KERNEL constexpr int skip_subtree(const Nodes& nodes, int at) {
  for (int open = 1; open > 0; ++at) open += nodes[at].children - 1;
  return at;
}

/// The index of child `i` of the node at `at`.
template <class Nodes>
TILERY_KERNEL constexpr int child_of(const Nodes& nodes, int at, int i) {
  for (++at; i > 0; --i) at = skip_subtree(nodes, at);
  return at;
}

struct Tree : List<TreeNode, max_layout_modes> {
  TILERY_KERNEL static constexpr Tree of(Term extent, Term stride) {
    Tree tree;
    tree.push({TreeNode::leaf, 0, {extent, stride}});
    return tree;
  }

  template <class... Trees>
  TILERY_KERNEL static constexpr Tree tuple(const Trees&... modes) {
    Tree tree;
    tree.push({TreeNode::tuple, 0, {}});
    (tree.adopt(modes), ...);
    return tree;
  }

  TILERY_KERNEL constexpr TreeNode::Kind kind() const { return items[0].kind; }
  TILERY_KERNEL constexpr int rank() const {
    return kind() == TreeNode::leaf ? 1 : items[0].children;
  }

  /// A leaf is its own mode 0.
  TILERY_KERNEL constexpr Tree mode(int i) const {
    const int first = kind() == TreeNode::leaf ? 0 : child_of(*this, 0, i);
    const int last = skip_subtree(*this, first);
    Tree tree;
    for (int at = first; at < last; ++at) tree.push(items[at]);
    return tree;
  }

  /// Gives this tuple one more mode.
  TILERY_KERNEL constexpr void adopt(const Tree& mode) {
    for (const TreeNode& node : mode) push(node);
    ++items[0].children;
  }

  /// Adds a flat layout as one subtree: 1:0 if it has no modes, a leaf if it has one.
  TILERY_KERNEL constexpr void push_flat(const Leaves& leaves) {
    if (leaves.count == 0) push({TreeNode::leaf, 0, {1, 0}});
    if (leaves.count > 1) push({TreeNode::tuple, leaves.count, {}});
    for (const Leaf& leaf : leaves) push({TreeNode::leaf, 0, leaf});
  }

  /// An empty tuple counts as 1:0, which is how it evaluates.
  TILERY_KERNEL constexpr Leaves leaves() const {
    Leaves result;
    for (const TreeNode& node : *this) {
      if (node.children == 0) result.push(node.kind == TreeNode::leaf ? node.mode : Leaf{1, 0});
    }
    return result;
  }

  TILERY_KERNEL constexpr Term size() const {
    Term product = 1;
    for (const Leaf& leaf : leaves()) product = product * leaf.extent;
    return product;
  }

  TILERY_KERNEL constexpr Term cosize() const {
    Term total = 1;
    for (const Leaf& leaf : leaves()) {
      total = total + (leaf.extent - 1) * choose(is_less(0, leaf.stride), leaf.stride, 0);
    }
    return total;
  }

  TILERY_KERNEL constexpr void check_extents(Trace& trace) const {
    for (const Leaf& leaf : leaves()) trace.check(is_less(0, leaf.extent), Refusal::extent);
  }
};

}  // namespace tilery::detail::algebra
