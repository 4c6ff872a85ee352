"""Normalizations and losses."""

from collections.abc import Sequence
from typing import Any

from tilery._graph import ops, views
from tilery._graph.builder import UnsupportedError, Value
from tilery._torch.aten.table import Lowering, Output, lowering

_NONE, _MEAN, _SUM = range(3)
_REDUCTIONS = ("none", "mean", "sum")


def _normalized(operator: Lowering, x: Value, rank: int, *affine: Any, eps: Any) -> Any:
    """torch names the axes by a shape, and tilery by the weight's."""
    if rank == 1 or any(each is not None for each in affine):
        return operator(x, *affine, eps=eps)
    return views.reshape(operator(views.merge_axes(x, x.ndim - rank, x.ndim), eps=eps), x.shape)


@lowering("native_layer_norm")
def _layer_norm(
    out: Output, x: Value, shape: Sequence[int], weight: Any, bias: Any, eps: Any
) -> Any:
    wide, axes = x.widened(), range(-len(shape), 0)
    return (
        _normalized(ops.layer_norm, x, len(shape), weight, bias, eps=eps),
        ops.mean(wide, axes, keepdims=True),
        ops.rsqrt(ops.var(wide, axes, keepdims=True) + eps),
    )


@lowering("_fused_rms_norm")
def _fused_rms_norm(out: Output, x: Value, shape: Sequence[int], weight: Any, eps: Any) -> Any:
    if eps is None:
        eps = 2.0**-52 if x.dtype == "float64" else 2.0**-23
    squares = ops.mean(ops.square(x.widened()), range(-len(shape), 0), keepdims=True)
    return _normalized(ops.rms_norm, x, len(shape), weight, eps=eps), ops.rsqrt(squares + eps)


@lowering("rms_norm")
def _rms_norm(*arguments: Any) -> Any:
    return _fused_rms_norm(*arguments)[0]


def _logits_behind(x: Value, axis: int) -> Value | None:
    """If `x` is their log_softmax along that axis, perhaps converted or reshaped since."""
    dtype, shape = x.dtype, x.shape
    while x.node[0] in ("astype", "copy", "reshape"):
        x = x.operand()
    if x.node[0] != "log_softmax" or x.shape[: axis + 1] != shape[: axis + 1]:
        return None
    if views.checked_axis(x.node[2][0], x.ndim) != axis:
        return None
    return views.reshape(x.operand().to(dtype), shape)


def _class_weights(target: Value, weight: Any, ignore_index: int, dtype: str) -> Value:
    counts = ops.ne(target, ignore_index)
    if weight is None:
        return counts.to(dtype)
    return ops.where(counts, ops.index_select(weight, ops.where(counts, target, 0), 0), 0).to(dtype)


@lowering("nll_loss_forward nll_loss2d_forward")
def _nll_loss(
    out: Output, x: Value, target: Value, weight: Any, reduction: int, ignore_index: int
) -> Any:
    axis = min(1, x.ndim - 1)
    if target.ndim != x.ndim - 1 or target.dtype != "int64":
        raise UnsupportedError("nll_loss with such a target")
    wide = x.widened().dtype
    weights = _class_weights(target, weight, ignore_index, wide)
    total = ops.sum(weights) if reduction != _NONE or x.ndim == 1 else out.builder.full((), 0, wide)
    if weight is None and (logits := _logits_behind(x, axis)) is not None:
        rows = views.move_axes(logits, axis, -1)
        name = _REDUCTIONS[reduction]
        return ops.cross_entropy(rows, target, ignore_index=ignore_index, reduction=name), total
    counts = ops.ne(target, ignore_index)
    classes = views.expand_dims(ops.where(counts, target, 0), axis)
    picked = views.reshape(ops.gather(x, classes, axis), target.shape)
    losses = ops.where(counts, -picked.widened() * weights, 0)
    if reduction == _NONE:
        return losses, total
    return ops.sum(losses) / total if reduction == _MEAN else ops.sum(losses), total


@lowering("nll_loss_backward nll_loss2d_backward")
def _nll_loss_backward(
    out: Output,
    gradient: Value,
    x: Value,
    target: Value,
    weight: Any,
    reduction: int,
    ignore_index: int,
    total: Value,
) -> Value:
    axis, gradient = min(1, x.ndim - 1), gradient.widened()
    if target.ndim != x.ndim - 1:
        raise UnsupportedError("nll_loss with such a target")
    scale = -_class_weights(target, weight, ignore_index, gradient.dtype) * gradient
    scale = views.expand_dims(scale / total.widened() if reduction == _MEAN else scale, axis)
    target = views.expand_dims(target, axis)
    return ops.where(
        ops.eq(ops.positions(x, axis), target) & ops.ne(target, ignore_index), scale, 0
    )
