"""NumPy's functions that rearrange, join, convert and fill."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tilery._graph import copies, ops, views
from tilery._graph.builder import UnsupportedError, Value, integers
from tilery._trace import indexing
from tilery._trace.numpy.oracle import TABLE, Oracle, converted, translation, without_oracle


def _flat(x: Value) -> Value:
    return views.reshape(x, -1)


def _named(dtype: Any) -> str:
    return str(np.dtype(dtype).name)


def _full_like(x: Value, fill_value: Any, dtype: Any = None) -> Value:
    like = x.builder.full(x.shape, 0, x.dtype if dtype is None else _named(dtype))
    return ops.copy(indexing.assigned(like, fill_value))


_PLAIN: dict[str, Any] = {
    "reshape": lambda x, shape: views.reshape(x, shape),
    "ravel": _flat,
    "transpose": lambda x, axes=None: (
        views.transpose(x) if axes is None else views.permute(x, axes)
    ),
    "swapaxes": lambda x, axis1, axis2: views.swap_axes(x, axis1, axis2),
    "moveaxis": views.move_axes,
    "expand_dims": views.expand_dims,
    "broadcast_to": views.broadcast_to,
    "flip": lambda x, axis=None: views.flip(x, range(x.ndim) if axis is None else integers(axis)),
    "take": lambda x, indices, axis=None: ops.take(
        _flat(x) if axis is None else x, indices, axis or 0
    ),
    "copy": lambda x: ops.copy(x),
    "roll": lambda x, shift, axis=None: copies.roll(x, shift, axis),
    "tile": lambda x, reps: copies.tile(x, reps),
    "repeat": lambda x, repeats, axis=None: copies.repeat_each(x, repeats, axis),
    "tril": lambda x, k=0: copies.triangle(x, k, lower=True),
    "triu": lambda x, k=0: copies.triangle(x, k, lower=False),
    "full_like": _full_like,
    "zeros_like": lambda x, dtype=None: _full_like(x, 0, dtype),
    "empty_like": lambda x, dtype=None: _full_like(x, 0, dtype),
    "ones_like": lambda x, dtype=None: _full_like(x, 1, dtype),
    "shape": lambda x: x.shape,
    "ndim": lambda x: x.ndim,
    "size": lambda x: math.prod(x.shape),
}
TABLE.update({name: without_oracle(function) for name, function in _PLAIN.items()})


@translation
def _astype(ask: Oracle, x: Value, dtype: Any, *, copy: bool = True) -> Value:
    return ops.astype(x, _named(dtype)) if copy else x.to(_named(dtype))


@translation
def _concatenate(ask: Oracle, arrays: Sequence[Value], axis: Any = 0) -> Any:
    parts = converted(arrays, ask("concatenate", list(arrays)))
    return ops.concat(list(map(_flat, parts)) if axis is None else parts, axis or 0)


@translation
def _stack(ask: Oracle, arrays: Sequence[Value], axis: int = 0) -> Any:
    return copies.stack(converted(arrays, ask("concatenate", list(arrays))), axis)


def _of_rank(rank: int, arrays: Sequence[Any]) -> list[Value]:
    """Each gets leading axes of extent 1 until it has that rank at least."""
    if not isinstance(arrays, list | tuple) or any(type(x) is not Value for x in arrays):
        raise UnsupportedError("stacking anything but a list of arrays")
    return [views.reshape(x, (*[1] * (rank - x.ndim), *x.shape)) for x in arrays]


@translation
def _vstack(ask: Oracle, tup: Sequence[Value]) -> Any:
    return _concatenate(ask, _of_rank(2, tup))


@translation
def _hstack(ask: Oracle, tup: Sequence[Value]) -> Any:
    parts = _of_rank(1, tup)
    return _concatenate(ask, parts, min(parts[0].ndim - 1, 1))


@translation
def _pad(
    ask: Oracle, x: Value, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0
) -> Any:
    widths = np.broadcast_to(pad_width, (x.ndim, 2))
    if widths.dtype.kind != "i" or (widths < 0).any() or getattr(constant_values, "ndim", 0) != 0:
        raise UnsupportedError(f"padding by {pad_width} with {constant_values}")
    if mode != "constant":
        return copies.pad_by_copies(x, widths.tolist(), mode)
    value = indexing.assigned(x.builder.full((), 0, x.dtype), constant_values)
    return ops.pad(x, widths[::-1].ravel().tolist(), value)


@translation
def _sliding_window_view(ask: Oracle, x: Value, window_shape: Any, axis: Any = None) -> Value:
    axes = [
        views.checked_axis(a, x.ndim) for a in (range(x.ndim) if axis is None else integers(axis))
    ]
    for size, along in zip(integers(window_shape), axes, strict=True):
        x = ops.unfold(x, size, 1, along)
    return x


@translation
def _take_along_axis(ask: Oracle, x: Value, indices: Value, axis: Any = -1) -> Any:
    x, axis = (_flat(x), 0) if axis is None else (x, views.checked_axis(axis, x.ndim))
    if type(indices) is not Value or indices.ndim != x.ndim or "int" not in indices.dtype:
        raise UnsupportedError("take_along_axis with indices of another rank, or no integers")
    pairs = enumerate(zip(x.shape, indices.shape, strict=True))
    shape = [n if a == axis or m == 1 else m for a, (m, n) in pairs]
    x = views.broadcast_to(x, [*shape[:axis], x.shape[axis], *shape[axis + 1 :]])
    indices = copies.from_the_front(indices, x.shape[axis])
    return ops.gather(x, views.broadcast_to(indices, shape), axis)


@translation
def _squeeze(ask: Oracle, x: Value, axis: Any = None) -> Value:
    ones = [each for each in range(x.ndim) if x.shape[each] == 1]
    return views.without_axes(x, ones if axis is None else integers(axis))


@translation
def _array_split(ask: Oracle, x: Value, indices_or_sections: Any, axis: int = 0) -> list[Value]:
    if isinstance(indices_or_sections, Sequence):
        return views.split_at(x, integers(indices_or_sections), axis)
    if indices_or_sections <= 0:
        raise UnsupportedError("splitting into no parts")
    size, spare = divmod(x.shape[axis], indices_or_sections)
    sizes = [size + (part < spare) for part in range(indices_or_sections - 1)]
    return views.split_at(x, list(itertools.accumulate(sizes)), axis)


@translation
def _split(ask: Oracle, x: Value, indices_or_sections: Any, axis: int = 0) -> Any:
    parts = _array_split(ask, x, indices_or_sections, axis)
    if not isinstance(indices_or_sections, Sequence) and parts[0].shape != parts[-1].shape:
        raise ValueError(f"split: {indices_or_sections} does not divide the extent {x.shape[axis]}")
    return parts
