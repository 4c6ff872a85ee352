"""Views, joins and lookups."""

import itertools
from collections.abc import Sequence
from typing import Any

from tilery._graph import copies, ops, views
from tilery._graph.builder import UnsupportedError, Value
from tilery._torch.aten.table import TABLE, WHOLE, Lowering, Output, lowering

lowering("view.default _unsafe_view _reshape_alias squeeze unsqueeze")(
    lambda out, x, *_: views.reshape(x, out.shape)
)
TABLE.update(
    alias=lambda out, x: x,
    detach=lambda out, x: views.detach(x) if x.is_float else x,
    permute=lambda out, x, dims: views.permute(x, dims),
    t=lambda out, x: views.transpose(x),
    expand=lambda out, x, *_: views.broadcast_to(x, out.shape),
    flip=lambda out, x, dims: views.flip(x, dims),
    repeat=lambda out, x, counts: copies.tile(x, counts),
    roll=lambda out, x, shifts, dims: copies.roll(x, shifts, dims or None),
    tril=lambda out, x, diagonal: copies.triangle(x, diagonal, lower=True),
    triu=lambda out, x, diagonal: copies.triangle(x, diagonal, lower=False),
)
TABLE["transpose.int"] = lambda out, x, first, second: views.swap_axes(x, first, second)
TABLE["select.int"] = lambda out, x, dim, index: views.select(x, dim, index)
TABLE["unbind.int"] = lambda out, x, dim: [views.select(x, dim, n) for n in range(x.shape[dim])]


def _bounds(start: Any, end: Any, step: Any) -> tuple[int, int, int]:
    is_open = end is None or (type(end) is int and end > views.END)
    return 0 if start is None else start, views.END if is_open else end, step


@lowering("slice.Tensor")
def _slice(out: Output, x: Value, dim: int, *bounds: Any) -> Value:
    return views.cut(x, dim, *_bounds(*bounds))


@lowering("slice_scatter")
def _slice_scatter(out: Output, x: Value, source: Value, dim: int, *bounds: Any) -> Value:
    axis = views.checked_axis(dim, x.ndim)
    return ops.slice_scatter(x, source.to(x.dtype), axis, *_bounds(*bounds))


@lowering("select_scatter")
def _select_scatter(out: Output, x: Value, source: Value, dim: int, index: int) -> Any:
    end = None if index == -1 else index + 1
    return _slice_scatter(out, x, views.expand_dims(source, dim), dim, index, end, 1)


@lowering("split_with_sizes unsafe_split_with_sizes")
def _split_with_sizes(out: Output, x: Value, sizes: Sequence[int], dim: int) -> Any:
    return views.split_at(x, list(itertools.accumulate(sizes))[:-1], dim)


@lowering("split.Tensor unsafe_split.Tensor")
def _split(out: Output, x: Value, size: int, dim: int) -> Any:
    count = (x.shape[dim] + size - 1) // size if x.shape[dim] > 0 else 1
    return views.split_at(x, [size * part for part in range(1, count)], dim)


@lowering("cat")
def _cat(out: Output, tensors: Sequence[Value], dim: int) -> Value:
    # torch lets an empty vector join tensors of any rank.
    parts = [x.to(out.dtype) for x in tensors if x.ndim == len(out.shape)]
    return ops.concat(parts, dim)


TABLE["constant_pad_nd"] = lambda out, x, widths, value: ops.pad(x, widths, out.array(value))
TABLE["unfold"] = lambda out, x, dim, size, step: ops.unfold(x, size, step, dim)
TABLE["index_copy"] = lambda out, x, dim, index, source: ops.index_copy(x, index, source, dim)


# Their indices often repeat, and PyTorch then gives a gradient to each value that was overwritten.
WHOLE.update(["max_unpool2d", "max_unpool3d"])


def _at_elements(operator: Lowering) -> Lowering:
    def lower(out: Output, x: Value, dim: int, index: Value, source: Any, *options: Any) -> Any:
        if 0 in index.shape:
            return x
        if type(source) is not Value:
            source = out.array(source)
        elif source.ndim != index.ndim:
            source, index = (views.reshape(each, -1) for each in (source, index))
        for axis, extent in enumerate(index.shape[: source.ndim]):
            source = views.cut(source, axis, 0, extent)
        return operator(x, index, source, dim, *options)

    return lower


lowering("scatter.src scatter.value")(_at_elements(ops.scatter))
TABLE["scatter_add"] = _at_elements(ops.scatter_add)
TABLE["scatter_reduce"] = _at_elements(ops.scatter_reduce)
TABLE["index_reduce"] = lambda out, x, dim, index, source, *options: ops.index_reduce(
    x, index, source, dim, *options
)


@lowering("scatter.reduce scatter.value_reduce")
def _scatter_joining(out: Output, *arguments: Any) -> Any:
    *given, how = arguments
    return TABLE["scatter_reduce"](out, *given, {"add": "sum", "multiply": "prod"}[how], True)


@lowering("index_add")
def _index_add(out: Output, x: Value, dim: int, index: Value, source: Value, alpha: Any) -> Value:
    is_plain = type(alpha) is int and alpha == 1
    return ops.index_add(x, index, source if is_plain else source * out.array(alpha), dim)


@lowering("embedding_dense_backward")
def _embedding_backward(
    out: Output, gradient: Value, indices: Value, count: int, padding: int, scales: bool
) -> Value:
    if scales:
        raise UnsupportedError("scale_grad_by_freq")
    if padding >= 0:
        gradient = ops.where(ops.eq(views.expand_dims(indices, -1), padding), 0, gradient)
    return ops.bincount(indices, count, gradient)


@lowering("index_select")
def _index_select(out: Output, x: Value, dim: int, index: Value) -> Value:
    return views.reshape(ops.index_select(x, index, dim), out.shape)


@lowering("gather")
def _gather(out: Output, x: Value, dim: int, index: Value, sparse_grad: bool) -> Value:
    if sparse_grad:
        raise UnsupportedError("a sparse gradient")
    return ops.gather(x, index, dim)


@lowering("embedding")
def _embedding(
    out: Output, weight: Value, indices: Value, padding: int, scales: bool, sparse: bool
) -> Value:
    if scales or sparse:
        raise UnsupportedError("scale_grad_by_freq or sparse")
    rows = ops.index_select(weight, indices, 0)
    if padding < 0:
        return rows
    # A max that read the gate directly would take it for the list of its ties.
    return ops.copy(copies.gated(rows, ops.ne(views.expand_dims(indices, -1), padding)))


@lowering("index.Tensor _unsafe_index.Tensor")
def _index(out: Output, x: Value, indices: Sequence[Any]) -> Value:
    return copies.take_at(x, {axis: each for axis, each in enumerate(indices) if each is not None})


@lowering("index_put _unsafe_index_put")
def _index_put(
    out: Output, x: Value, indices: Sequence[Any], values: Value, accumulate: bool
) -> Value:
    given = {axis: each for axis, each in enumerate(indices) if each is not None}
    (axis, mask), *others = given.items()
    if all(each.dtype != "bool" for each in given.values()):
        return copies.put_along(x, given, values, accumulate)
    if others or axis != 0 or values.ndim != 0:
        raise UnsupportedError("assigning an array at a mask")
    if mask.shape != x.shape[: mask.ndim]:
        raise UnsupportedError("a mask of another shape")
    mask = views.reshape(mask, (*mask.shape, *[1] * (x.ndim - mask.ndim)))
    return ops.where(mask, x + values if accumulate else values, x)


@lowering("one_hot")
def _one_hot(out: Output, classes: Value, count: int) -> Value:
    # Looking a class up among the positions checks it.
    positions = copies.arange(out.builder, out.shape[-1])
    return ops.eq(views.expand_dims(ops.index_select(positions, classes, 0), -1), positions)
