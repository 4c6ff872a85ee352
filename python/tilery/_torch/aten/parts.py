"""Diagonals, masks and other rarer ways to take part of a tensor, and their gradients."""

import math
from collections.abc import Sequence
from typing import Any

from tilery._graph import copies, ops, views
from tilery._graph.builder import UnsupportedError, Value
from tilery._torch.aten.table import TABLE, Output, lowering


def _along_diagonal(x: Value, offset: int, first: int, second: int) -> tuple[Value, Any]:
    """`x` with those two axes merged as its last, and the slice of that which is the diagonal."""
    x = views.move_axes(x, [first, second], [-2, -1])
    *_, rows, columns = x.shape
    count = max(min(rows + min(offset, 0), columns - max(offset, 0)), 0)
    start, step = (offset if offset >= 0 else -offset * columns) if count else 0, columns + 1
    return views.merge_axes(x, x.ndim - 2, x.ndim), (start, start + count * step, step)


@lowering("diagonal diagonal_copy")
def _diagonal(out: Output, x: Value, offset: int, first: int, second: int) -> Value:
    flat, bounds = _along_diagonal(x, offset, first, second)
    return views.cut(flat, -1, *bounds)


@lowering("diagonal_scatter")
def _diagonal_scatter(
    out: Output, x: Value, source: Value, offset: int, first: int, second: int
) -> Value:
    flat, bounds = _along_diagonal(x, offset, first, second)
    flat = ops.slice_scatter(flat, source.to(x.dtype), flat.ndim - 1, *bounds)
    square = views.reshape(flat, *flat.shape[:-1], x.shape[first], x.shape[second])
    return views.move_axes(square, [-2, -1], [first, second])


TABLE["diagonal_backward"] = lambda out, gradient, _, *place: _diagonal_scatter(
    out, out.full(0), gradient, *place
)
TABLE["trace"] = lambda out, x: ops.sum(_diagonal(out, x.to(out.dtype), 0, 0, 1))


@lowering("masked_scatter")
def _masked_scatter(out: Output, x: Value, mask: Value, source: Value) -> Value:
    if (count := math.prod(source.shape)) == 0:
        raise UnsupportedError("an empty source")
    mask = views.reshape(views.broadcast_to(mask, out.shape), -1)
    places = ops.where(mask, ops.cumsum(mask.to("int64"), 0) - 1, 0)
    taken = ops.index_select(views.reshape(source, count), places, 0)
    return ops.where(views.reshape(mask, out.shape), views.reshape(taken, out.shape), x)


@lowering("masked_scatter_backward")
def _masked_scatter_backward(out: Output, gradient: Value, mask: Value, _: Sequence[int]) -> Any:
    mask = views.reshape(views.broadcast_to(mask, gradient.shape), -1)
    # Whatever the mask leaves out goes to one spare place at the end.
    count = math.prod(out.shape)
    places = ops.where(mask, ops.cumsum(mask.to("int64"), 0) - 1, count)
    zeros = out.builder.full([count + 1], 0, out.dtype)
    filled = copies.put_at(zeros, places, views.reshape(gradient, -1), 0)
    return views.reshape(views.cut(filled, 0, 0, count), out.shape)
