// Coalescing and composition, on values. The laws are stated in layout/algebra.hpp.
#pragma once

#include <tilery/core/array.hpp>
#include <tilery/core/config.hpp>
#include <tilery/core/int.hpp>
#include <tilery/layout/value/refusal.hpp>
#include <tilery/layout/value/term.hpp>
#include <tilery/layout/value/tree.hpp>

namespace tilery::detail::algebra {

/// The same function with the fewest modes. If `endless`, the last mode has no end, as when a
/// layout is evaluated past its size, so it counts even with extent 1.
///
/// Two run-time extents are joined at run time, leaving a mode of extent 1 behind. A known extent
/// is joined only when that is known to be right, because it would otherwise stop being known.
TILERY_KERNEL constexpr Leaves coalesce_leaves(const Leaves& leaves, bool endless = false) {
  Leaves result;
  for (int i = 0; i < leaves.count; ++i) {
    const Leaf next = leaves[i];
    const Term vanishes = endless && i + 1 == leaves.count ? Term(0) : is_equal(next.extent, 1);
    if (vanishes.is(1)) continue;
    if (result.count == 0) {
      result.push(next);
      continue;
    }
    const Leaf last = result.back();
    const Term continues = is_equal(last.extent * last.stride, next.stride);
    if (continues.is(1)) {
      result.back().extent = last.extent * next.extent;
    } else if (last.extent.known() || next.extent.known()) {
      result.push(next);
    } else {
      const Term joins = continues | vanishes;
      result.back().extent = choose(joins, 1, last.extent);
      result.push(
          {choose(joins, last.extent, 1) * next.extent,
           choose(is_equal(last.extent, 1), next.stride, choose(joins, last.stride, next.stride))});
    }
  }
  return result;
}

TILERY_KERNEL constexpr Tree coalesced(const Leaves& leaves) {
  Tree tree;
  tree.push_flat(coalesce_leaves(leaves));
  return tree;
}

TILERY_KERNEL constexpr Tree coalesce_tree(Trace& /*trace*/, const Tree& a) {
  return coalesced(a.leaves());
}

/// A layout writes an index in mixed radix and scales the digits, so it is additive wherever adding
/// indices does not carry: a(x + y) == a(x) + a(y). Each mode n:d of the second layout is cut into
/// pieces t:e, each as long as it can be without a carry, which become t:a(e). The result is right
/// if all the pieces of all the modes together still do not carry, which is checked last.
class Composer {
  using Digits = Array<Term, max_layout_modes>;
  static constexpr int64 unbounded = int64_max;

 public:
  TILERY_KERNEL constexpr Composer(Trace& trace, const Tree& a)
      : trace_(trace), radix_(coalesce_leaves(a.leaves(), true)) {}

  TILERY_KERNEL constexpr Leaves compose(Leaf mode) {
    trace_.check(is_less(-1, mode.stride) | is_equal(mode.extent, 1), Refusal::negative_index);
    Leaves pieces;
    for (int left = radix_.count; left > 0 && !mode.extent.is(1); --left) {
      const Digits step = digits(mode.stride);
      const Term room = left > 1 ? steps_before_carry(step) : unbounded;
      const Term run = room.is(unbounded) ? mode.extent : lesser(mode.extent, room);
      trace_.check(is_equal(mode.extent % run, 0), Refusal::indivisible);
      pieces.push({run, place(run, step)});
      if (run.same_as(mode.extent)) break;

      // If anything is left, the run was the room, which may be known although the run is not.
      mode.extent = mode.extent / run;
      mode.stride = mode.stride * (room.known() ? room : choose(is_equal(mode.extent, 1), 0, run));
    }
    return pieces;
  }

  TILERY_KERNEL constexpr void check_carries() const {
    for (int k = 0; k < last(); ++k) {
      if (!used_[k].is(0)) trace_.check(is_less(used_[k], radix_[k].extent), Refusal::carry);
    }
  }

 private:
  TILERY_KERNEL constexpr int last() const { return radix_.count - 1; }

  TILERY_KERNEL constexpr Digits digits(Term index) const {
    Digits result{};
    for (int k = 0; k < last(); ++k) {
      result[k] = index % radix_[k].extent;
      index = index / radix_[k].extent;
    }
    result[last()] = index;
    return result;
  }

  TILERY_KERNEL constexpr Term steps_before_carry(const Digits& step) const {
    Term room = unbounded;
    for (int k = 0; k < last(); ++k) {
      if (step[k].is(0)) continue;
      const Term here =
          choose(is_less(0, step[k]), quotient_up(radix_[k].extent, step[k]), unbounded);
      room = room.is(unbounded) ? here : lesser(room, here);
    }
    return room;
  }

  /// Adds a piece's greatest digits to those in use, and returns a(step).
  TILERY_KERNEL constexpr Term place(Term extent, const Digits& step) {
    Term offset = 0;
    for (int k = 0; k <= last(); ++k) {
      offset = offset + step[k] * radix_[k].stride;
      if (k < last() && !step[k].is(0)) used_[k] = used_[k] + (extent - 1) * step[k];
    }
    return offset;
  }

  Trace& trace_;
  Leaves radix_;
  Digits used_{};
};

TILERY_KERNEL constexpr Tree compose_trees(Trace& trace, const Tree& a, const Tree& b) {
  Composer composer(trace, a);
  Tree result;
  for (const TreeNode& node : b) {
    if (node.kind == TreeNode::leaf) {
      result.push_flat(composer.compose(node.mode));
    } else {
      result.push(node);
    }
  }
  composer.check_carries();
  return result;
}

}  // namespace tilery::detail::algebra
