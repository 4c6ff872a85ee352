"""torch's arithmetic, reductions and layers, in tilery's operators and with torch's defaults."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from tilery import _operators as ty
from tilery._fuse import copies, views
from tilery._fuse.calls import Function, Table
from tilery._fuse.trace import dtype_name
from tilery._fuse.tracer import Tracer, unsupported

MATH = Table()

_UNARY = """neg abs sign reciprocal square sqrt rsqrt exp exp2 expm1 log log2 log1p sin cos tanh
    erf floor ceil round trunc isnan isinf isfinite logical_not bitwise_not relu selu sigmoid silu
    mish hardsigmoid hardswish"""
_BINARY = """mul floor_divide remainder maximum minimum eq ne lt le gt ge logical_and logical_or
    logical_xor bitwise_and bitwise_or bitwise_xor"""
_SYNONYMS = """negative:neg absolute:abs fix:trunc expit:sigmoid multiply:mul subtract:sub
    divide:div true_divide:div not_equal:ne less:lt less_equal:le greater:gt greater_equal:ge
    clip:clamp"""


def _unary(operator: Function) -> Function:
    return lambda x: operator(x)


def _binary(operator: Function) -> Function:
    return lambda x, other: operator(x, other)


def _as(x: Tracer, dtype: object) -> Any:
    return x if dtype is None else x._converted(dtype_name(dtype))


def _scaled(x: Any, factor: Any) -> Any:
    return x if type(factor) is int and factor == 1 else x * factor


MATH.update({name: _unary(getattr(ty, name)) for name in _UNARY.split()})
MATH.update({name: _binary(getattr(ty, name)) for name in _BINARY.split()})
MATH.update(
    add=lambda x, other, *, alpha=1: ty.add(x, _scaled(other, alpha)),
    sub=lambda x, other, *, alpha=1: ty.sub(x, _scaled(other, alpha)),
    rsub=lambda x, other, *, alpha=1: ty.sub(other, _scaled(x, alpha)),
    addcmul=lambda x, tensor1, tensor2, *, value=1: x + _scaled(tensor1 * tensor2, value),
    addcdiv=lambda x, tensor1, tensor2, *, value=1: x + _scaled(tensor1 / tensor2, value),
    pow=lambda x, exponent: ty.pow(x, exponent),
    log10=lambda x: ty.log2(x) * math.log10(2),
    where=lambda condition, x, other: ty.where(condition, x, other),
    masked_fill=lambda x, mask, value: ty.masked_fill(x, mask, value),
    lerp=lambda x, end, weight: ty.lerp(x, end, weight),
    clamp=lambda x, min=None, max=None: ty.clamp(x, min, max),
    clamp_min=lambda x, min: ty.clamp_min(x, min),
    clamp_max=lambda x, max: ty.clamp_max(x, max),
    gelu=lambda x, *, approximate="none": ty.gelu(x, approximate=approximate),
    leaky_relu=lambda x, negative_slope=0.01: ty.leaky_relu(x, negative_slope=negative_slope),
    elu=lambda x, alpha=1.0: ty.elu(x, alpha=alpha),
    hardtanh=lambda x, min_val=-1.0, max_val=1.0: ty.hardtanh(x, min_val=min_val, max_val=max_val),
    relu6=lambda x: ty.hardtanh(x, min_val=0, max_val=6),
    softplus=lambda x, beta=1.0, threshold=20.0: ty.softplus(x, beta=beta, threshold=threshold),
    logsigmoid=lambda x: -ty.softplus(-x, threshold=40.0),
    cumsum=lambda x, dim, *, dtype=None: _as(ty.cumsum(_as(x, dtype), dim), dtype),
    cumprod=lambda x, dim, *, dtype=None: _as(ty.cumprod(_as(x, dtype), dim), dtype),
    count_nonzero=lambda x, dim=None: ty.count_nonzero(x, dim),
)


@MATH.add()
def _div(x: Any, other: Any, *, rounding_mode: str | None = None) -> Any:
    if rounding_mode not in (None, "floor"):
        unsupported(f"div with rounding_mode={rounding_mode!r}")
    return ty.div(x, other) if rounding_mode is None else ty.floor_divide(x, other)


@MATH.add()
def _nan_to_num(x: Any, nan: Any = None, posinf: Any = None, neginf: Any = None) -> Any:
    return ty.nan_to_num(x, nan=0.0 if nan is None else nan, posinf=posinf, neginf=neginf)


def _reduction(operator: Function) -> Function:
    def reduce(x: Any, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Any:
        return _as(operator(_as(x, dtype), dim, keepdims=keepdim), dtype)

    return reduce


def _truth(operator: Function) -> Function:
    def reduce(x: Any, dim: Any = None, keepdim: bool = False) -> Any:
        return _as(operator(x, dim, keepdims=keepdim), "uint8" if x._dtype == "uint8" else None)

    return reduce


def _spread(operator: Function) -> Function:
    def reduce(
        x: Any,
        dim: Any = None,
        unbiased: Any = True,
        keepdim: bool = False,
        *,
        correction: Any = None,
    ) -> Any:
        if isinstance(dim, bool):
            dim, unbiased = None, dim
        correction = int(unbiased) if correction is None else correction
        return operator(x, dim, keepdims=keepdim, correction=correction)

    return reduce


def _extreme(name: str) -> Function:
    def reduce(x: Any, dim: Any = None, keepdim: bool = False, *, other: Any = None) -> Any:
        if isinstance(dim, Tracer) or other is not None:
            return getattr(ty, f"{name}imum")(x, dim if other is None else other)
        if dim is None:
            # Unlike amax, this gives the gradient of a NaN result to the NaNs alone.
            tied = ty.logical_or(ty.eq(x, getattr(ty, name)(x)), ty.isnan(x))
            return getattr(ty, name)(copies.gated(x, tied))
        indices = getattr(ty, f"arg{name}")(x, views.whole(dim), keepdims=True)
        if x.ndim > 0:
            # Among ties, the whole gradient goes to the index that is returned.
            x = copies.gated(x, ty.eq(copies.positions(x, dim), indices))
        pair = (getattr(ty, name)(x, dim, keepdims=True), indices)
        kept = pair if keepdim else [views.without_axes(each, [dim]) for each in pair]
        return getattr(torch.return_types, name)(kept)

    return reduce


for _name in ("sum", "mean", "prod", "argmax", "argmin", "logsumexp"):
    MATH[_name] = _reduction(getattr(ty, _name))
MATH.update(
    amax=_reduction(ty.max), amin=_reduction(ty.min), all=_truth(ty.all), any=_truth(ty.any)
)
MATH.update(var=_spread(ty.var), std=_spread(ty.std), max=_extreme("max"), min=_extreme("min"))


@MATH.add()
def _vector_norm(
    x: Any, ord: Any = 2, dim: Any = None, keepdim: bool = False, *, dtype: Any = None
) -> Any:
    return ty.vector_norm(_as(x, dtype), dim, keepdims=keepdim, ord=ord)


@MATH.add()
def _norm(x: Any, p: Any = "fro", dim: Any = None, keepdim: bool = False, dtype: Any = None) -> Any:
    if p == "nuc":
        unsupported("the nuclear norm")
    return _vector_norm(x, 2 if p in ("fro", None) else p, dim, keepdim, dtype=dtype)


@MATH.add()
def _var_mean(x: Any, dim: Any = None, *, correction: Any = 1, keepdim: bool = False) -> Any:
    return MATH["var"](x, dim, keepdim=keepdim, correction=correction), MATH["mean"](
        x, dim, keepdim
    )


@MATH.add()
def _normalize(x: Any, p: Any = 2.0, dim: Any = 1, eps: Any = 1e-12) -> Any:
    norm = ty.vector_norm(x, dim, keepdims=True, ord=p)
    return x / ty.clamp_min(norm, eps)


def _along_axis(operator: Function) -> Function:
    def call(x: Any, dim: Any, dtype: Any = None, _stacklevel: int = 3) -> Any:
        if dim is None:
            unsupported(f"{operator.__name__} without dim")
        return operator(_as(x, dtype), dim)

    return call


MATH.update(softmax=_along_axis(ty.softmax), log_softmax=_along_axis(ty.log_softmax))


def _normalized(operator: Function, x: Any, shape: Sequence[int], *affine: Any, eps: Any) -> Any:
    """torch names the axes by a shape, and tilery by the weight's."""
    shape = tuple(shape)
    for tensor in (x, *affine):
        ending = shape if tensor is None else tensor.shape[-len(shape) if tensor is x else 0 :]
        if not shape or tuple(ending) != shape:
            raise ValueError(
                f"{operator.__name__}: shape {tuple(tensor.shape)} does not fit {shape}"
            )
    if any(tensor is not None for tensor in affine):
        return operator(x, *affine, eps=eps)
    return views.reshape(operator(views.merge_axes(x, -len(shape), -1), eps=eps), x.shape)


@MATH.add()
def _layer_norm(
    x: Any,
    normalized_shape: Any,
    weight: Any = None,
    bias: Any = None,
    eps: Any = 1e-5,
    cudnn_enable: bool = True,
) -> Any:
    return _normalized(ty.layer_norm, x, normalized_shape, weight, bias, eps=eps)


@MATH.add()
def _rms_norm(x: Any, normalized_shape: Any, weight: Any = None, eps: Any = None) -> Any:
    if eps is None:
        eps = torch.finfo(torch.float64 if x._dtype == "float64" else torch.float32).eps
    return _normalized(ty.rms_norm, x, normalized_shape, weight, eps=eps)


@MATH.add()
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
    if any(option is not None for option in (weight, size_average, reduce)) or label_smoothing:
        unsupported("cross_entropy with weight, size_average, reduce or label_smoothing")
    logits = views.move_axes(x, axis := min(1, x.ndim - 1), -1)
    if "float" not in target._dtype:
        return ty.cross_entropy(logits, target, ignore_index=ignore_index, reduction=reduction)
    if target.shape != x.shape or reduction not in ("mean", "sum", "none"):
        raise ValueError(
            f"cross_entropy: probabilities need the shape {tuple(x.shape)} and a known reduction, "
            f"got {tuple(target.shape)} and {reduction!r}"
        )
    losses = ty.sum(ty.mul(ty.log_softmax(logits), views.move_axes(-target, axis, -1)), -1)
    return losses if reduction == "none" else getattr(ty, reduction)(losses)


@MATH.add()
def _glu(x: Any, dim: int = -1) -> Any:
    half = x.shape[dim] // 2
    if 2 * half != x.shape[dim]:
        raise ValueError(f"glu: axis {dim} must have an even extent, got shape {tuple(x.shape)}")
    value, gate = views.split_at(x, [half], dim)
    return ty.mul(value, ty.sigmoid(gate))


@MATH.add()
def _dropout(x: Any, p: float = 0.5, training: bool = True) -> Any:
    if training and p != 0:
        unsupported("dropout during training")
    return x


MATH.update({new: MATH[old] for new, old in (pair.split(":") for pair in _SYNONYMS.split())})
