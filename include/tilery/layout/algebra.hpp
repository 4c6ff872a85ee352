// The layout algebra. Each operation obeys the law above it or refuses its operands: at compile
// time if their static parts decide it, and otherwise with an error (on a GPU, a trap).
//
// A result's nesting depends only on its operands' types. So where run-time values would decide
// that a mode is not needed, it stays, with extent 1.
#pragma once

#include <tilery/core/config.hpp>
#include <tilery/layout/coordinate.hpp>
#include <tilery/layout/layout.hpp>
#include <tilery/layout/lift.hpp>
#include <tilery/layout/properties.hpp>
#include <tilery/layout/value/compose.hpp>
#include <tilery/layout/value/invert.hpp>
#include <tilery/layout/value/tiling.hpp>

namespace tilery {

/// Law: r(i) == a(i) for every i < size(a) == size(r). r is flat, with as few modes as can be.
template <detail::AnyLayout A>
TILERY_KERNEL constexpr auto coalesce(const A& a) {
  using namespace detail::algebra;
  return lift<coalesce_tree>(a);
}

/// Law: r(c) == a(b(c)) for every coordinate c of b. Past its size, `a` runs on along its last
/// mode.
template <detail::AnyLayout A, detail::Tiler B>
TILERY_KERNEL constexpr auto composition(const A& a, const B& b) {
  using namespace detail::algebra;
  return lift<mode_by_mode<compose_trees>>(a, b);
}

/// Law: r rises, and each integer in [0, n) is x + r(j) for exactly one offset x of `a` and one j,
/// where n is the least size for which that can hold and that is size(whole) or more.
template <detail::AnyLayout A, detail::IntTuple Whole>
TILERY_KERNEL constexpr auto complement(const A& a, const Whole& whole) {
  using namespace detail::algebra;
  return lift<complement_tree>(a, product(whole));
}

/// The complement that only fills the gaps of `a`.
template <detail::AnyLayout A>
TILERY_KERNEL constexpr auto complement(const A& a) {
  return complement(a, _1{});
}

/// Law: a(r(i)) == i for every i < size(r). If `a` is one-to-one and has no negative stride,
/// size(r) is the first offset that it lacks.
template <detail::AnyLayout A>
TILERY_KERNEL constexpr auto right_inverse(const A& a) {
  using namespace detail::algebra;
  return lift<right_inverse_tree>(a);
}

/// Law: r(a(i)) == i for every i < size(a).
template <detail::AnyLayout A>
TILERY_KERNEL constexpr auto left_inverse(const A& a) {
  using namespace detail::algebra;
  return lift<left_inverse_tree>(a);
}

/// Law: r == composition(a, (b, complement(b, size(a)))), so r(i, j) is element i of tile j. The
/// last tiles overhang if they do not divide `a`. Mode by mode: ((tile, rest), (tile, rest), ...).
template <detail::AnyLayout A, detail::Tiler B>
TILERY_KERNEL constexpr auto logical_divide(const A& a, const B& b) {
  using namespace detail::algebra;
  return lift<mode_by_mode<divide_trees>>(a, b);
}

/// Law: logical_divide's modes, gathered as ((tile, tile, ...), (rest, rest, ...)).
template <detail::AnyLayout A, detail::Tiler B>
TILERY_KERNEL constexpr auto zipped_divide(const A& a, const B& b) {
  using namespace detail::algebra;
  return lift<zipped_divide_tree>(a, b);
}

/// Law: logical_divide's modes, gathered as ((tile, tile, ...), rest, rest, ...).
template <detail::AnyLayout A, detail::Tiler B>
TILERY_KERNEL constexpr auto tiled_divide(const A& a, const B& b) {
  using namespace detail::algebra;
  return lift<tiled_divide_tree>(a, b);
}

/// Law: r == (a, composition(complement(a, size(a) * cosize(b)), b)), so r(i, j) is element i of
/// the copy of `a` that stands in place b(j). Copies in different places do not overlap.
template <detail::AnyLayout A, detail::Tiler B>
TILERY_KERNEL constexpr auto logical_product(const A& a, const B& b) {
  using namespace detail::algebra;
  return lift<mode_by_mode<multiply_trees>>(a, b);
}

/// Law: r((i0, j0), (i1, j1), ...) == logical_product(a, b)((i0, i1, ...), (j0, j1, ...)), so each
/// copy of `a` is one block. The operand of lower rank is given modes of extent 1.
template <detail::AnyLayout A, detail::AnyLayout B>
TILERY_KERNEL constexpr auto blocked_product(const A& a, const B& b) {
  using namespace detail::algebra;
  return lift<zipped_product_tree<true>>(a, b);
}

/// Law: r((j0, i0), (j1, i1), ...) is that same offset, so the copies of `a` interleave.
template <detail::AnyLayout A, detail::AnyLayout B>
TILERY_KERNEL constexpr auto raked_product(const A& a, const B& b) {
  using namespace detail::algebra;
  return lift<zipped_product_tree<false>>(a, b);
}

}  // namespace tilery
