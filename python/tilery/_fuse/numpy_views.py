"""NumPy's functions that rearrange, convert and fill."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tilery import _operators as ty
from tilery._fuse import views
from tilery._fuse.calls import Table
from tilery._fuse.tracer import Tracer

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
