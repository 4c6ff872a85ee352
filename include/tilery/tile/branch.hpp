// when: a branch on a tile's value that a pipelined kernel may take too.
#pragma once

#include <tilery/tile/tile.hpp>

namespace tilery {
namespace detail {

/// Lives while a branch runs. A CPU specialises it, to refuse pipelined loads there.
template <class ThreadGroup>
struct BranchScope {};

}  // namespace detail

/// Calls f() if `condition`, a whole tile of one bool, holds. A pipeline's producers never do, so
/// `f` may not load from a pipeline, nor change a scalar that steers such a load.
template <detail::TileLike X, class F>
TILERY_KERNEL void when(const X& condition, const F& f) {
  static_assert(
      X::Shape_::size == 1 && X::Grain_::whole && detail::is_same<detail::Element<X>, bool>,
      "when needs a whole tile of one bool: use ty::any or ty::all");
  if (!detail::resident(condition).values_[0]) return;
  [[maybe_unused]] const detail::BranchScope<detail::ThreadGroupOf<X>> scope;
  f();
}

}  // namespace tilery
