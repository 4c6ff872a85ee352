"""Copies that the array libraries agree on, made of views and the movement operators."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tilery._graph import ops, views
from tilery._graph.builder import Builder, UnsupportedError, Value, integer, integers


def arange(builder: Builder, count: int) -> Value:
    return ops.positions(builder.full([count], 0, "int64"), 0)


def gated(x: Value, passes: Value) -> Value:
    """`x`, whose gradient is 0 wherever `passes` is false."""
    return x.builder.add("gate", [x, passes])


def gradient(function: Callable[[Value], Value], x: Value, cotangent: Value) -> Value:
    """The cotangent of `x`, given that of `function(x)`, which must be linear in `x`."""
    x = views.detach(x)
    return x.builder.add("vjp", [x, function(x), cotangent])


def stack(arrays: Sequence[Value], axis: int) -> Value:
    return ops.concat([views.expand_dims(array, axis) for array in arrays], axis)


def from_the_front(indices: Value, extent: int) -> Value:
    """Counts each negative index from the end. One that is out of range stays as it was given."""
    if "int" not in indices.dtype:
        raise UnsupportedError("indexing by a mask")
    indices = indices.to("int64")
    return ops.where((indices < 0) & (indices >= -extent), indices + extent, indices)


def roll(x: Value, shifts: Any, axes: Any) -> Value:
    if axes is None:
        return ops.copy(views.reshape(roll(views.reshape(x, -1), shifts, 0), x.shape))
    shifts, axes = integers(shifts), integers(axes)
    if len(shifts) != len(axes):
        raise UnsupportedError(f"rolling by {len(shifts)} shifts along {len(axes)} axes")
    for shift, axis in zip(shifts, axes, strict=True):
        x = ops.roll(x, shift, axis)
    return ops.copy(x)


def tile(x: Value, counts: Any) -> Value:
    """The shorter of the shape and the counts gets leading ones."""
    given = integers(counts)
    rank = max(x.ndim, len(given))
    x = views.reshape(x, [*[1] * (rank - x.ndim), *x.shape])
    for axis, count in enumerate(given, rank - len(given)):
        x = _repeated(x, count, axis, axis)
    return ops.copy(x)


def repeat_each(x: Value, count: Any, axis: int | None) -> Value:
    if not views.is_integer(count):
        raise UnsupportedError("repeating each element its own number of times")
    x, axis = (views.reshape(x, -1), 0) if axis is None else (x, views.checked_axis(axis, x.ndim))
    return ops.copy(_repeated(x, count, axis, axis + 1))


def _repeated(x: Value, count: int, axis: int, new_axis: int) -> Value:
    wide = (*x.shape[:new_axis], count, *x.shape[new_axis:])
    return views.merge_axes(
        views.broadcast_to(views.expand_dims(x, new_axis), wide), axis, axis + 2
    )


def pad_by_copies(x: Value, widths: Sequence[Sequence[int]], mode: str) -> Value:
    """`widths` has a pair for each axis. `mode` is spelt as NumPy spells it."""
    if mode not in ("edge", "reflect", "wrap"):
        raise UnsupportedError(f"padding in the mode {mode!r}")
    for axis, (before, after) in enumerate(widths):
        parts = [_border(x, axis, before, mode, True)] if before != 0 else []
        parts += [x, _border(x, axis, after, mode, False)] if after != 0 else [x]
        x = ops.concat(parts, axis)
    return ops.copy(x)


def _border(x: Value, axis: int, width: int, mode: str, leads: bool) -> Value:
    extent, shape = x.shape[axis], (*x.shape[:axis], width, *x.shape[axis + 1 :])
    length = 1 if mode == "edge" else width
    skipped = int(mode == "reflect")
    if length > extent - skipped:
        raise UnsupportedError(f"padding an extent of {extent} by {width} in the mode {mode!r}")
    start = skipped if leads != (mode == "wrap") else extent - skipped - length
    part = views.cut(x, axis, start, start + length)
    return views.flip(part, [axis]) if mode == "reflect" else views.broadcast_to(part, shape)


def triangle(x: Value, diagonal: int, lower: bool) -> Value:
    if x.ndim < 2:
        raise UnsupportedError(f"the triangle of an array of rank {x.ndim}")
    beyond, diagonal = ops.positions(x, -1) - ops.positions(x, -2), integer(diagonal)
    kept = beyond <= diagonal if lower else beyond >= diagonal
    return ops.where(kept, x, x.builder.full((), 0, x.dtype))


def take_at(x: Value, indices: Mapping[int, Value]) -> Value:
    """Indexing by an array of integers along each of some axes, which are in rising order."""
    if any("int" not in each.dtype or each.dtype == "uint8" for each in indices.values()):
        raise UnsupportedError("indexing by a mask")
    first, *others = axes = list(indices)
    if not others:
        return ops.take(x, indices[first], first)
    offsets: Any = 0
    for axis, along in indices.items():
        # Looking an index up among the positions checks it, and counts a negative one from the end.
        offsets = offsets * x.shape[axis] + ops.take(arange(x.builder, x.shape[axis]), along)
    if axes[-1] - first >= len(axes):
        x, first = views.move_axes(x, axes, range(len(axes))), 0
    return ops.take(views.merge_axes(x, first, first + len(axes)), offsets, first)


def put_at(x: Value, indices: Value, source: Value, axis: int) -> Value:
    """`x` after an assignment at an array of integers along one axis."""
    if indices.dtype == "uint8":
        raise UnsupportedError("indexing by a mask")
    shape = (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :])
    entries = views.merge_axes(views.broadcast_to(source, shape), axis, axis + indices.ndim)
    places = views.reshape(from_the_front(indices, x.shape[axis]), entries.shape[axis])
    return ops.index_copy(x, places, entries, axis)


def put_along(x: Value, indices: Mapping[int, Value], source: Value, adds: bool = False) -> Value:
    """`x` after assigning or adding `source` to what `take_at` would give."""
    if any("int" not in each.dtype or each.dtype == "uint8" for each in indices.values()):
        raise UnsupportedError("indexing by a mask")
    first, *others = axes = list(indices)
    if not others and not adds:
        return put_at(x, indices[first], source, first)
    shape = functools.reduce(ops.add, indices.values()).shape
    if axes[-1] - first < len(axes):
        # The indices' axes then stand where those of `x` did, and must come to the front too.
        whole = (*x.shape[:first], *shape, *x.shape[axes[-1] + 1 :])
        places = range(first, first + len(shape))
        source = views.move_axes(views.broadcast_to(source, whole), places, range(len(shape)))
    stacked = stack([views.broadcast_to(each.to("int64"), shape) for each in indices.values()], 0)
    front = range(len(axes))
    result = ops.index_put(views.move_axes(x, axes, front), stacked, source, adds)
    return views.move_axes(result, front, axes)
