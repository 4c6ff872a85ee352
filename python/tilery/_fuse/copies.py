"""Copies that the array libraries agree on, made of views, concat, where and take."""

import math
from collections.abc import Sequence
from typing import Any

from tilery import _operators as ty
from tilery._fuse import views
from tilery._fuse.tracer import Tracer, unsupported


def positions(x: Tracer, axis: int) -> Tracer:
    return x._trace.step("positions", x._trace.value_of(x), (axis,))


def roll(x: Tracer, shifts: Any, axes: Any) -> Any:
    if axes is None:
        return views.reshape(roll(views.reshape(x, -1), shifts, 0), x.shape)
    shifts, axes = views.listed(shifts), views.listed(axes)
    if len(shifts) != len(axes):
        unsupported(f"rolling by {len(shifts)} shifts along {len(axes)} axes")
    for shift, axis in zip(shifts, axes, strict=True):
        extent = x.shape[views.checked_axis(axis, x.ndim)]
        if extent > 0:
            x = views.concat(views.split_at(x, [-shift % extent], axis)[::-1], axis)
    return ty.copy(x)


def tile(x: Tracer, *counts: Any) -> Any:
    """The shorter of the shape and the counts gets leading ones."""
    given = views.listed(*counts)
    rank = max(x.ndim, len(given))
    x = views.reshape(x, *[1] * (rank - x.ndim), *x.shape)
    for axis, count in enumerate(given, rank - len(given)):
        x = _repeated(x, count, axis, axis)
    return ty.copy(x)


def repeat_each(x: Tracer, count: Any, axis: int | None) -> Any:
    if not views.is_integer(count):
        unsupported("repeating each element its own number of times")
    x, axis = (views.reshape(x, -1), 0) if axis is None else (x, views.checked_axis(axis, x.ndim))
    return ty.copy(_repeated(x, count, axis, axis + 1))


def _repeated(x: Tracer, count: int, axis: int, new_axis: int) -> Tracer:
    shape = x.shape
    wide = (*shape[:new_axis], count, *shape[new_axis:])
    x = views.broadcast_to(views.expand_dims(x, new_axis), wide)
    return views.reshape(x, *shape[:axis], count * shape[axis], *shape[axis + 1 :])


def pad(x: Tracer, widths: Sequence[Sequence[int]], mode: str, value: Any) -> Any:
    """`widths` has a pair for each of the last axes. `mode` is spelt as NumPy spells it."""
    if mode not in ("constant", "edge", "reflect", "wrap"):
        unsupported(f"padding in the mode {mode!r}")
    if len(widths) > x.ndim:
        raise ValueError(f"pad: got widths for {len(widths)} axes and shape {tuple(x.shape)}")
    for axis, (before, after) in enumerate(widths, x.ndim - len(widths)):
        parts = [_border(x, axis, before, mode, value, True)] if before != 0 else []
        parts += [x, _border(x, axis, after, mode, value, False)] if after != 0 else [x]
        x = views.concat(parts, axis) if len(parts) > 1 else x
    return ty.copy(x)


def _border(x: Tracer, axis: int, width: int, mode: str, value: Any, leads: bool) -> Tracer:
    extent, shape = x.shape[axis], (*x.shape[:axis], width, *x.shape[axis + 1 :])
    if mode == "constant":
        return x._trace.full(shape, value, x._dtype)
    length = 1 if mode == "edge" else width
    skipped = int(mode == "reflect")
    if not 0 < length <= extent - skipped:
        unsupported(f"padding an extent of {extent} by {width} in the mode {mode!r}")
    start = skipped if leads != (mode == "wrap") else extent - skipped - length
    part = views.cut(x, axis, start, start + length)
    return views.flip(part, [axis]) if mode == "reflect" else views.broadcast_to(part, shape)


def triangle(x: Tracer, diagonal: int, lower: bool) -> Any:
    if x.ndim < 2:
        unsupported(f"the triangle of an array of rank {x.ndim}")
    beyond = ty.sub(positions(x, -1), positions(x, -2))
    kept = (ty.le if lower else ty.ge)(beyond, views.whole(diagonal))
    return ty.where(kept, x, x._trace.full((), 0, x._dtype))


def take_along(x: Tracer, indices: Any, axis: int) -> Any:
    """No index may be negative. Along each other axis, `indices` covers the start of `x`."""
    axis = views.checked_axis(axis, x.ndim)
    others = [other for other in range(x.ndim) if other != axis]
    if indices.ndim != x.ndim or any(indices.shape[a] > x.shape[a] for a in others):
        raise ValueError(f"indices of shape {tuple(indices.shape)} do not fit {tuple(x.shape)}")
    if "int" not in indices._dtype:
        raise TypeError(f"indices must be integers, got {indices._dtype}")
    indices = indices._converted("int64")
    offsets = ty.mul(indices, math.prod(x.shape[axis + 1 :]))
    for other in others:
        along = ty.mul(positions(indices, other), math.prod(x.shape[other + 1 :]))
        offsets = ty.add(offsets, along)
    # An index outside its own axis must not land in another row.
    inside = ty.logical_and(ty.ge(indices, 0), ty.lt(indices, x.shape[axis] if x.ndim else 1))
    return ty.take(views.reshape(x, -1), ty.where(inside, offsets, math.prod(x.shape)))


def gated(x: Tracer, passes: Tracer) -> Tracer:
    """`x`, whose gradient is 0 wherever `passes` is false."""
    return x._trace.step("gate", x._trace.value_of(x), x._trace.value_of(passes))
