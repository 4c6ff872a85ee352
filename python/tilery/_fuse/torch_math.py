"""torch's arithmetic and reductions, in tilery's operators and with torch's defaults."""

import functools
from typing import Any

import torch

from tilery import _operators as ty
from tilery._fuse import copies, views
from tilery._fuse.calls import Function, Table
from tilery._fuse.trace import dtype_name
from tilery._fuse.tracer import Tracer, converted, unsupported, vector_order

MATH = Table()

_UNARY = """neg abs sign reciprocal square sqrt rsqrt exp exp2 expm1 log log2 log10 log1p sin cos
    tanh erf floor ceil round trunc isnan isinf isfinite logical_not bitwise_not relu selu sigmoid
    silu mish hardsigmoid hardswish"""
_BINARY = """mul floor_divide remainder maximum minimum eq ne lt le gt ge logical_and logical_or
    logical_xor bitwise_and bitwise_or bitwise_xor"""
_SYNONYMS = """negative:neg absolute:abs fix:trunc expit:sigmoid multiply:mul subtract:sub
    divide:div true_divide:div not_equal:ne less:lt less_equal:le greater:gt greater_equal:ge
    clip:clamp"""


def _unary(operator: Function) -> Function:
    return lambda x: operator(x)


def _binary(operator: Function) -> Function:
    return lambda x, other: operator(x, other)


def as_dtype(x: Tracer, dtype: object) -> Any:
    return x if dtype is None else x._converted(dtype_name(dtype))


def _promoted(*operands: Any) -> list[Any]:
    """torch promotes all three operands at once, so that no partial result wraps or is narrower."""
    dtype = functools.reduce(
        ty.add, sorted(operands, key=lambda x: not isinstance(x, Tracer))
    )._dtype
    return converted(operands, dtype)


def _with_alpha(operator: Function) -> Function:
    def call(x: Any, other: Any, *, alpha: Any = 1) -> Any:
        if type(alpha) is int and alpha == 1:
            return operator(x, other)
        x, other = _promoted(x, other)
        return operator(x, other * alpha)

    return call


def _accumulating(operator: Function) -> Function:
    def call(x: Any, tensor1: Any, tensor2: Any, *, value: Any = 1) -> Any:
        x, *factors = _promoted(x, tensor1, tensor2)
        return MATH["add"](x, operator(*factors), alpha=value)

    return call


MATH.update({name: _unary(getattr(ty, name)) for name in _UNARY.split()})
MATH.update({name: _binary(getattr(ty, name)) for name in _BINARY.split()})
MATH.update(
    add=_with_alpha(ty.add),
    sub=_with_alpha(ty.sub),
    rsub=lambda x, other, *, alpha=1: MATH["sub"](other, x, alpha=alpha),
    addcmul=_accumulating(ty.mul),
    addcdiv=_accumulating(ty.div),
    pow=lambda x, exponent: ty.pow(x, exponent),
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
    cumsum=lambda x, dim, *, dtype=None: as_dtype(ty.cumsum(as_dtype(x, dtype), dim), dtype),
    cumprod=lambda x, dim, *, dtype=None: as_dtype(ty.cumprod(as_dtype(x, dtype), dim), dtype),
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
        return as_dtype(operator(as_dtype(x, dtype), dim, keepdims=keepdim), dtype)

    return reduce


def _truth(operator: Function) -> Function:
    def reduce(x: Any, dim: Any = None, keepdim: bool = False) -> Any:
        return as_dtype(
            operator(x, dim, keepdims=keepdim), "uint8" if x._dtype == "uint8" else None
        )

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
    return ty.vector_norm(as_dtype(x, dtype), dim, keepdims=keepdim, ord=ord)


@MATH.add()
def _norm(x: Any, p: Any = "fro", dim: Any = None, keepdim: bool = False, dtype: Any = None) -> Any:
    if p == "nuc":
        unsupported("the nuclear norm")
    return _vector_norm(x, 2 if p in ("fro", None) else p, dim, keepdim, dtype=dtype)


def linalg_norm(
    x: Any, ord: Any = None, dim: Any = None, keepdim: bool = False, *, dtype: Any = None
) -> Any:
    """Over two axes its `ord` names a matrix norm, where torch.norm's names a vector's."""
    return _norm(x, vector_order(x, ord, dim), dim, keepdim, dtype)


def _with_mean(name: str) -> Function:
    def reduce(
        x: Any, dim: Any = None, unbiased: Any = True, keepdim: bool = False, **correction: Any
    ) -> Any:
        spread = MATH[name](x, dim, unbiased, keepdim, **correction)
        return spread, MATH["mean"](x, None if isinstance(dim, bool) else dim, keepdim)

    return reduce


MATH.update(var_mean=_with_mean("var"), std_mean=_with_mean("std"))
MATH.update({new: MATH[old] for new, old in (pair.split(":") for pair in _SYNONYMS.split())})
