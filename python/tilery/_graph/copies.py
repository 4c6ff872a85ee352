"""Copies that the array libraries agree on, made of views and the movement operators."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from tilery._graph import ops, views
from tilery._graph.builder import Builder, UnsupportedError, Value, integer, integers


def positions(x: Value, axis: int) -> Value:
    return x.builder.add("positions", [x], [axis])


def arange(builder: Builder, count: int) -> Value:
    return positions(builder.full([count], 0, "int64"), 0)


def gated(x: Value, passes: Value) -> Value:
    """`x`, whose gradient is 0 wherever `passes` is false."""
    return x.builder.add("gate", [x, passes])


def stack(arrays: Sequence[Value], axis: int) -> Value:
    return ops.concat([views.expand_dims(array, axis) for array in arrays], axis)


def slice_scatter(x: Value, source: Value, axis: int, start: int, stop: int, step: int) -> Value:
    first, count = slice(start, stop, step).indices(x.shape[axis])[0], source.shape[axis]
    if count == 0:
        return ops.copy(x)
    if step == 1:
        before, _, after = views.split_at(x, [first, first + count], axis)
        return ops.concat([part for part in (before, source, after) if part.shape[axis]], axis)
    offsets = arange(x.builder, x.shape[axis]) - first
    places = ops.floor_divide(offsets, step)
    inside = ops.eq(places * step, offsets) & (places >= 0) & (places < count)
    inside = views.reshape(inside, -1, *[1] * (x.ndim - axis - 1))
    return ops.where(inside, ops.take(source, ops.clamp(places, 0, count - 1), axis), x)


def roll(x: Value, shifts: Any, axes: Any) -> Value:
    if axes is None:
        return ops.copy(views.reshape(roll(views.reshape(x, -1), shifts, 0), x.shape))
    shifts, axes = integers(shifts), integers(axes)
    if len(shifts) != len(axes):
        raise UnsupportedError(f"rolling by {len(shifts)} shifts along {len(axes)} axes")
    for shift, axis in zip(shifts, axes, strict=True):
        extent = x.shape[views.checked_axis(axis, x.ndim)]
        if extent > 0:
            x = ops.concat(views.split_at(x, [-shift % extent], axis)[::-1], axis)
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


def pad(x: Value, widths: Sequence[Sequence[int]], mode: str, value: Any = 0) -> Value:
    """`widths` has a pair for each of the last axes. `mode` is spelt as NumPy spells it."""
    if mode not in ("constant", "edge", "reflect", "wrap"):
        raise UnsupportedError(f"padding in the mode {mode!r}")
    for axis, (before, after) in enumerate(widths, x.ndim - len(widths)):
        parts = [_border(x, axis, before, mode, value, True)] if before != 0 else []
        parts += [x, _border(x, axis, after, mode, value, False)] if after != 0 else [x]
        x = ops.concat(parts, axis) if len(parts) > 1 else x
    return ops.copy(x)


def _border(x: Value, axis: int, width: int, mode: str, value: Any, leads: bool) -> Value:
    extent, shape = x.shape[axis], (*x.shape[:axis], width, *x.shape[axis + 1 :])
    if mode == "constant":
        return x.builder.full(shape, value, x.dtype)
    length = 1 if mode == "edge" else width
    skipped = int(mode == "reflect")
    if width < 0 or length > extent - skipped:
        raise UnsupportedError(f"padding an extent of {extent} by {width} in the mode {mode!r}")
    start = skipped if leads != (mode == "wrap") else extent - skipped - length
    part = views.cut(x, axis, start, start + length)
    return views.flip(part, [axis]) if mode == "reflect" else views.broadcast_to(part, shape)


def triangle(x: Value, diagonal: int, lower: bool) -> Value:
    if x.ndim < 2:
        raise UnsupportedError(f"the triangle of an array of rank {x.ndim}")
    beyond, diagonal = positions(x, -1) - positions(x, -2), integer(diagonal)
    kept = beyond <= diagonal if lower else beyond >= diagonal
    return ops.where(kept, x, x.builder.full((), 0, x.dtype))


def index_select(x: Value, indices: Value, axis: int) -> Value:
    extent = x.shape[views.checked_axis(axis, x.ndim)] if x.ndim else 1
    return ops.take(x, ops.where(indices < 0, indices - extent, indices), axis)


def gather(x: Value, indices: Value, axis: int) -> Value:
    """No index may be negative. Along each other axis, `indices` covers the start of `x`."""
    axis = views.checked_axis(axis, x.ndim)
    others = [other for other in range(x.ndim) if other != axis]
    if indices.ndim != x.ndim or any(indices.shape[a] > x.shape[a] for a in others):
        raise ValueError(f"indices of shape {indices.shape} do not fit {x.shape}")
    indices = indices.to("int64")
    offsets = indices * math.prod(x.shape[axis + 1 :])
    for other in others:
        offsets += positions(indices, other) * math.prod(x.shape[other + 1 :])
    # An index outside its own axis must not land in another row.
    inside = (indices >= 0) & (indices < (x.shape[axis] if x.ndim else 1))
    return ops.take(views.reshape(x, -1), ops.where(inside, offsets, math.prod(x.shape)))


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
