"""torch's losses, in tilery's operators and with its defaults."""

from typing import Any

from tilery import _operators as ty
from tilery._fuse import views
from tilery._fuse.calls import Function, Table
from tilery._fuse.torch_math import MATH, as_dtype
from tilery._fuse.tracer import unsupported

LOSSES = Table()


def _require_none(loss: str, **options: object) -> None:
    for name, value in options.items():
        if value is not None:
            unsupported(f"{loss} with {name}")


def _reduced(losses: Any, reduction: str) -> Any:
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f'reduction must be "mean", "sum" or "none", got {reduction!r}')
    return losses if reduction == "none" else as_dtype(MATH[reduction](losses), losses._dtype)


def _distance(name: str, size: Function) -> Function:
    def loss(
        x: Any,
        target: Any,
        size_average: Any = None,
        reduce: Any = None,
        reduction: str = "mean",
        weight: Any = None,
    ) -> Any:
        _require_none(name, size_average=size_average, reduce=reduce, weight=weight)
        return _reduced(size(ty.sub(*x._trace.widened(name, (x, target)))), reduction)

    return loss


LOSSES.update(mse_loss=_distance("mse_loss", ty.square), l1_loss=_distance("l1_loss", ty.abs))


@LOSSES.add()
def _binary_cross_entropy_with_logits(
    x: Any,
    target: Any,
    weight: Any = None,
    size_average: Any = None,
    reduce: Any = None,
    reduction: str = "mean",
    pos_weight: Any = None,
) -> Any:
    name = "binary_cross_entropy_with_logits"
    _require_none(name, size_average=size_average, reduce=reduce)
    if target.shape != x.shape:
        raise ValueError(f"{name}: the shapes differ, {tuple(x.shape)} and {tuple(target.shape)}")
    x, target = x._trace.widened(name, (x, target))
    surprise = -MATH["logsigmoid"](x)
    if pos_weight is not None:
        surprise = surprise * (1 + (pos_weight - 1) * target)
    losses = (1 - target) * x + surprise
    losses = losses if weight is None else losses * weight
    return _reduced(as_dtype(losses, target._dtype), reduction)


@LOSSES.add()
def _cross_entropy(
    x: Any,
    target: Any,
    weight: Any = None,
    size_average: Any = None,
    ignore_index: int = -100,
    reduce: Any = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Any:
    _require_none("cross_entropy", weight=weight, size_average=size_average, reduce=reduce)
    _require_none("cross_entropy", label_smoothing=label_smoothing or None)
    logits = views.move_axes(x, axis := min(1, x.ndim - 1), -1)
    if "float" not in target._dtype:
        return ty.cross_entropy(logits, target, ignore_index=ignore_index, reduction=reduction)
    if target.shape != x.shape:
        raise ValueError(
            f"cross_entropy: probabilities need the shape {tuple(x.shape)}, "
            f"got {tuple(target.shape)}"
        )
    logits, target = x._trace.widened("cross_entropy", (logits, target))
    terms = ty.mul(ty.log_softmax(logits), views.move_axes(-target, axis, -1))
    return _reduced(ty.sum(terms, -1), reduction)
