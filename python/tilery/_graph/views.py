"""Rearrangements that the array libraries agree on, made of the graph's four kinds of view."""

import itertools
import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any

from tilery._graph.builder import Value, integer, integers

END = 2**62
"""A slice's bound that lies beyond every extent."""


def checked_axis(axis: int, rank: int) -> int:
    count = max(rank, 1)
    if not -count <= operator.index(axis) < count:
        raise ValueError(f"axis must be in [{-count}, {count - 1}] for rank {rank}, got {axis}")
    return operator.index(axis) % count


def reshape(x: Value, *shape: Any) -> Value:
    return x.builder.add("reshape", [x], integers(*shape))


def permute(x: Value, *axes: Any) -> Value:
    return x.builder.add("permute", [x], [checked_axis(axis, x.ndim) for axis in integers(*axes)])


def broadcast_to(x: Value, shape: Any) -> Value:
    return x.builder.add("broadcast_to", [x], integers(shape))


def cut(x: Value, axis: int, start: int, stop: int, step: int = 1) -> Value:
    return x.builder.add("slice", [x], (checked_axis(axis, x.ndim), start, stop, step))


def detach(x: Value) -> Value:
    return x.builder.add("detach", [x])


def contiguous(x: Value) -> Value:
    """Each result that is computed from this value is row-major."""
    return x.builder.add("contiguous", [x])


def transpose(x: Value) -> Value:
    return permute(x, range(x.ndim)[::-1])


def swap_axes(x: Value, first: int, second: int) -> Value:
    first, second = checked_axis(first, x.ndim), checked_axis(second, x.ndim)
    return permute(x, [{first: second, second: first}.get(axis, axis) for axis in range(x.ndim)])


def move_axes(x: Value, source: Any, destination: Any) -> Value:
    old, new = ([checked_axis(a, x.ndim) for a in integers(axes)] for axes in (source, destination))
    order = [axis for axis in range(x.ndim) if axis not in old]
    for place, axis in sorted(zip(new, old, strict=True)):
        order.insert(place, axis)
    return permute(x, order)


def expand_dims(x: Value, axis: Any) -> Value:
    shape, axes = list(x.shape), integers(axis)
    for place in sorted(checked_axis(each, x.ndim + len(axes)) for each in axes):
        shape.insert(place, 1)
    return reshape(x, shape)


def without_axes(x: Value, axes: Iterable[int]) -> Value:
    dropped = {checked_axis(axis, x.ndim) for axis in axes}
    return reshape(x, [extent for axis, extent in enumerate(x.shape) if axis not in dropped])


def merge_axes(x: Value, first: int, stop: int) -> Value:
    """Makes one axis of those in [first, stop)."""
    return reshape(x, *x.shape[:first], math.prod(x.shape[first:stop]), *x.shape[stop:])


def flip(x: Value, axes: Iterable[int]) -> Value:
    for axis in axes:
        x = cut(x, axis, -1, -END, -1) if x.ndim > 0 else without_axes(x, [axis])
    return x


def split_at(x: Value, positions: Sequence[int], axis: int) -> list[Value]:
    return [cut(x, axis, *ends) for ends in itertools.pairwise([0, *positions, END])]


def select(x: Value, axis: int, position: int) -> Value:
    return without_axes(cut(x, axis, position, END if position == -1 else position + 1), [axis])


def is_integer(item: object) -> bool:
    if isinstance(item, bool) or hasattr(type(item), "__len__"):
        return False
    return hasattr(type(item), "__index__")


def index(x: Value, items: Sequence[Any]) -> Value:
    """NumPy's basic indexing: each item is an integer, a slice, None or `...`."""
    items = list(items)
    spare = x.ndim - sum(item is not None and item is not ... for item in items)
    if spare < 0 or items.count(...) > 1:
        raise IndexError(f"{tuple(items)!r} is no index for shape {x.shape}")
    gap = items.index(...) if ... in items else len(items)
    items[gap : gap + 1] = [slice(None)] * spare

    shape, axes = [], itertools.count()
    for item in items:
        if item is None:
            shape.append(1)
        elif isinstance(item, slice):
            axis, step = next(axes), 1 if item.step is None else integer(item.step)
            start, stop = (0, END) if step > 0 else (-1, -END)
            if (item.start, item.stop, step) != (None, None, 1):
                start = start if item.start is None else integer(item.start)
                x = cut(x, axis, start, stop if item.stop is None else integer(item.stop), step)
            shape.append(x.shape[axis])
        else:
            extent = x.shape[axis := next(axes)]
            if not -extent <= (item := integer(item)) < extent:
                raise IndexError(f"index {item} is outside axis {axis}, of extent {extent}")
            x = cut(x, axis, item, END if item == -1 else item + 1)
    return reshape(x, shape)
