"""NumPy's functions that rearrange, convert and fill."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tilery import _operators as ty
from tilery._fuse import copies, views
from tilery._fuse.calls import Table
from tilery._fuse.tracer import Tracer, unsupported

VIEWS = Table(
    reshape=lambda x, shape: views.reshape(x, shape),
    ravel=lambda x: views.reshape(x, -1),
    transpose=lambda x, axes=None: x.T if axes is None else views.permute(x, axes),
    swapaxes=lambda x, axis1, axis2: views.swap_axes(x, axis1, axis2),
    moveaxis=views.move_axes,
    expand_dims=views.expand_dims,
    broadcast_to=views.broadcast_to,
    flip=lambda x, axis=None: views.flip(x, range(x.ndim) if axis is None else views.listed(axis)),
    take=lambda x, indices, axis=None: ty.take(
        views.reshape(x, -1) if axis is None else x, indices, axis or 0
    ),
    copy=lambda x: ty.copy(x),
    roll=lambda x, shift, axis=None: copies.roll(x, shift, axis),
    tile=lambda x, reps: copies.tile(x, reps),
    repeat=lambda x, repeats, axis=None: copies.repeat_each(x, repeats, axis),
    tril=lambda x, k=0: copies.triangle(x, k, lower=True),
    triu=lambda x, k=0: copies.triangle(x, k, lower=False),
    shape=lambda x: tuple(x.shape),
    ndim=lambda x: x.ndim,
    size=lambda x: math.prod(x.shape),
)


def _named(dtype: Any) -> str:
    return str(np.dtype(dtype).name)


@VIEWS.add()
def _astype(x: Tracer, dtype: Any, *, copy: bool = True) -> Tracer:
    result: Tracer = ty.astype(x, _named(dtype))
    return x._alias(result) if result._dtype == x._dtype and not copy else result


@VIEWS.add()
def _full_like(x: Tracer, fill_value: Any, dtype: Any = None) -> Tracer:
    return x._trace.full(x.shape, fill_value, x._dtype if dtype is None else _named(dtype))


VIEWS.update(
    zeros_like=lambda x, dtype=None: _full_like(x, 0, dtype),
    ones_like=lambda x, dtype=None: _full_like(x, 1, dtype),
)


@VIEWS.add()
def _pad(x: Tracer, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Any:
    widths = np.broadcast_to(pad_width, (x.ndim, 2))
    if (widths < 0).any():
        raise ValueError(f"pad: no width may be negative, got {pad_width}")
    if getattr(constant_values, "ndim", 0) != 0:
        unsupported("padding with several values")
    return copies.pad(x, widths.tolist(), mode, constant_values)


@VIEWS.add()
def _take_along_axis(x: Tracer, indices: Any, axis: Any = -1) -> Any:
    x, axis = (views.reshape(x, -1), 0) if axis is None else (x, views.checked_axis(axis, x.ndim))
    if indices.ndim == x.ndim:
        pairs = enumerate(zip(x.shape, indices.shape, strict=True))
        shape = [n if a == axis or m == 1 else m for a, (m, n) in pairs]
        x = views.broadcast_to(x, [*shape[:axis], x.shape[axis], *shape[axis + 1 :]])
        indices = views.broadcast_to(indices, shape)
    if "int" in indices._dtype:
        indices = indices._converted("int64")
        indices = ty.where(ty.lt(indices, 0), ty.add(indices, x.shape[axis]), indices)
    return copies.take_along(x, indices, axis)


@VIEWS.add()
def _squeeze(x: Tracer, axis: Any = None) -> Tracer:
    ones = [each for each in range(x.ndim) if x.shape[each] == 1]
    return views.without_axes(x, ones if axis is None else views.listed(axis))


@VIEWS.add()
def _array_split(x: Tracer, indices_or_sections: Any, axis: int = 0) -> list[Tracer]:
    if isinstance(indices_or_sections, Sequence):
        return views.split_at(x, views.listed(indices_or_sections), axis)
    size, spare = divmod(x.shape[axis], indices_or_sections)
    sizes = [size + (part < spare) for part in range(indices_or_sections - 1)]
    return views.split_at(x, list(itertools.accumulate(sizes)), axis)


@VIEWS.add()
def _split(x: Tracer, indices_or_sections: Any, axis: int = 0) -> list[Tracer]:
    if not isinstance(indices_or_sections, Sequence) and x.shape[axis] % indices_or_sections:
        raise ValueError(f"split: {indices_or_sections} does not divide the extent {x.shape[axis]}")
    parts: list[Tracer] = _array_split(x, indices_or_sections, axis)
    return parts
