"""The layout algebra. The C++ code computes every result; docs/layouts.md states the laws."""

from collections.abc import Callable
from dataclasses import replace
from itertools import accumulate
from typing import Any, TypeAlias, TypeVar, overload

from tilery._core import layout as core
from tilery.layout._layout import (
    Coordinate,
    IntTuple,
    Layout,
    Swizzle,
    SwizzledLayout,
    checked_layout,
    make_layout,
)

Tiler: TypeAlias = "Layout | int | tuple[Tiler, ...] | None"
AnyLayout = TypeVar("AnyLayout", Layout, SwizzledLayout)


def _tree(layout: Layout) -> core.Tree:
    return checked_layout(layout)._tree


def _tiler(tiler: Tiler) -> Any:
    if isinstance(tiler, tuple):
        return tuple(_tiler(entry) for entry in tiler)
    if tiler is None:
        return None
    return _tree(Layout(tiler, 1) if hasattr(tiler, "__index__") else tiler)  # type: ignore[arg-type]


def _apply(operation: Callable[..., core.Tree], a: Layout, *others: Any) -> Layout:
    return Layout(operation(_tree(a), *others).text())


def _rearrange(operation: Callable[..., core.Tree], a: AnyLayout, b: Tiler) -> AnyLayout:
    if isinstance(a, SwizzledLayout):
        return replace(a, layout=_apply(operation, a.layout, _tiler(b)))
    return _apply(operation, a, _tiler(b))


def size(a: Layout | SwizzledLayout, /) -> int:
    """The number of coordinates."""
    return _tree(a.layout if isinstance(a, SwizzledLayout) else a).size()


def cosize(a: Layout, /) -> int:
    """One more than the greatest offset."""
    return _tree(a).cosize()


def rank(a: Layout, /) -> int:
    """The number of outermost modes."""
    return len(checked_layout(a)._modes())


def depth(a: Layout, /) -> int:
    """0 for one integer mode, 1 for a flat tuple of them, and so on."""
    return max(accumulate((c == "(") - (c == ")") for c in _tree(a).text()))


def slice_and_offset(coordinate: Coordinate, a: Layout, /) -> tuple[Layout, int]:
    """The modes at which the coordinate has `None`, and the offset at which they start."""
    part, offset = checked_layout(a)._locate((coordinate,))
    return (make_layout() if part is None else part), offset


def coalesce(a: Layout, /) -> Layout:
    """The same function of an index, with the fewest modes."""
    return _apply(core.coalesce, a)


@overload
def composition(a: Swizzle, b: Layout, /) -> SwizzledLayout: ...
@overload
def composition(a: AnyLayout, b: Tiler, /) -> AnyLayout: ...
def composition(a: Any, b: Any, /) -> Any:
    """`c -> a(b(c))`. Raises ValueError where it finds no layout for that function."""
    if isinstance(a, Swizzle):
        return SwizzledLayout(a, 0, Layout(_tree(b).text()))
    return _rearrange(core.composition, a, b)


def complement(a: Layout, /, whole: IntTuple = 1) -> Layout:
    """The starts of the copies of `a` that fill a size of `whole` without gap or overlap."""
    return _apply(core.complement, a, _tree(Layout(whole)))


def right_inverse(a: Layout, /) -> Layout:
    """The layout `r` with `a(r(i)) == i`."""
    return _apply(core.right_inverse, a)


def left_inverse(a: Layout, /) -> Layout:
    """A layout `r` with `r(a(i)) == i`."""
    return _apply(core.left_inverse, a)


def logical_divide(a: AnyLayout, b: Tiler, /) -> AnyLayout:
    """`(tile, rest)`, or mode by mode `((tile, rest), (tile, rest), ...)`."""
    return _rearrange(core.logical_divide, a, b)


def zipped_divide(a: AnyLayout, b: Tiler, /) -> AnyLayout:
    """`((tile, tile, ...), (rest, rest, ...))`."""
    return _rearrange(core.zipped_divide, a, b)


def tiled_divide(a: AnyLayout, b: Tiler, /) -> AnyLayout:
    """`((tile, tile, ...), rest, rest, ...)`."""
    return _rearrange(core.tiled_divide, a, b)


def logical_product(a: Layout, b: Tiler, /) -> Layout:
    """`(a, copies)`, with the copies of `a` in the order of `b`."""
    return _apply(core.logical_product, a, _tiler(b))


def blocked_product(a: Layout, b: Layout, /) -> Layout:
    """The product in which each copy of `a` is one block."""
    return _apply(core.blocked_product, a, _tree(b))


def raked_product(a: Layout, b: Layout, /) -> Layout:
    """The product in which the copies of `a` interleave."""
    return _apply(core.raked_product, a, _tree(b))
