"""torch's functions that look up, repeat, pad and mask."""

from collections.abc import Sequence
from typing import Any

from tilery import _operators as ty
from tilery._fuse import copies, views
from tilery._fuse.calls import Table
from tilery._fuse.tracer import Tracer, unsupported

COPIES = Table(
    gather=lambda x, dim, index: copies.take_along(x, index, dim),
    index_select=lambda x, dim, index: _take(x, views.reshape(index, -1 if x.ndim else ()), dim),
    roll=lambda x, shifts, dims=None: copies.roll(x, shifts, None if dims == () else dims),
    tile=lambda x, *counts, dims=(): copies.tile(x, *(counts or [dims])),
    repeat_interleave=lambda x, repeats, dim=None: copies.repeat_each(x, repeats, dim),
    tril=lambda x, diagonal=0: copies.triangle(x, diagonal, lower=True),
    triu=lambda x, diagonal=0: copies.triangle(x, diagonal, lower=False),
)
_MODES = {"replicate": "edge", "circular": "wrap"}


def _take(table: Any, indices: Any, axis: int) -> Any:
    """torch counts no such index from the end, so a negative one is moved out of range."""
    extent = table.shape[views.checked_axis(axis, table.ndim)] if table.ndim else 1
    return ty.take(table, ty.where(ty.lt(indices, 0), ty.sub(indices, extent), indices), axis)


@COPIES.add()
def _repeat(x: Tracer, *counts: Any) -> Any:
    if len(views.listed(*counts)) < x.ndim:
        raise ValueError(f"repeat: needs a count for each of {x.ndim} axes, got {counts}")
    return copies.tile(x, *counts)


@COPIES.add()
def _pad(x: Tracer, pad: Sequence[int], mode: str = "constant", value: Any = None) -> Any:
    if len(pad) % 2 != 0:
        raise ValueError(f"pad: the widths must come in pairs, got {pad}")
    pairs = list(zip(pad[::2], pad[1::2], strict=True))[::-1]
    if mode == "constant":
        for axis, (before, after) in enumerate(pairs, -len(pairs)):
            if before < 0 or after < 0:
                start = max(-before, 0)
                x = x.narrow(axis, start, x.shape[axis] - start - max(-after, 0))
        pairs = [(max(before, 0), max(after, 0)) for before, after in pairs]
    elif any(width < 0 for width in pad):
        unsupported(f"a negative width in the mode {mode!r}")
    return copies.pad(x, pairs, _MODES.get(mode, mode), 0 if value is None else value)


def embedding(
    x: Tracer,
    weight: Tracer,
    padding_idx: int | None = None,
    max_norm: object = None,
    norm_type: object = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Any:
    """F.embedding. torch.embedding takes its arguments in another order."""
    if max_norm is not None or scale_grad_by_freq or sparse:
        unsupported("embedding with max_norm, scale_grad_by_freq or sparse")
    rows = _take(weight, x, 0)
    if padding_idx is None:
        return rows
    if not -len(weight) <= padding_idx < len(weight):
        raise ValueError(f"embedding: padding_idx {padding_idx} is outside {len(weight)} rows")
    learns = ty.ne(views.expand_dims(x, -1), padding_idx % weight.shape[0])
    # A max that read the gate directly would take it for the list of its ties.
    return ty.copy(copies.gated(rows, learns))
