"""Reductions and scans."""

import math
from typing import Any

import torch

from tilery._graph import copies, ops, views
from tilery._graph.builder import Value
from tilery._torch.aten.table import DECOMPOSITIONS, TABLE, Lowering, Output, lowering


def _reduction(operator: Lowering, converts: bool = False) -> Lowering:
    def lower(out: Output, x: Value, dim: Any = None, keepdim: bool = False, *_: Any) -> Any:
        return operator(x.to(out.dtype) if converts else x, dim, keepdims=keepdim)

    return lower


def _of_everything(lower: Lowering) -> Lowering:
    return lambda out, x, *_: lower(out, x)


for _name, _overload in (("sum", "dim_IntList"), ("mean", "dim"), ("prod", "dim_int")):
    TABLE[f"{_name}.{_overload}"] = _lower = _reduction(getattr(ops, _name), converts=True)
    TABLE[f"{_name}.default"] = _of_everything(_lower)
for _name in ("argmax", "argmin", "all", "any", "count_nonzero"):
    TABLE[_name] = _reduction(getattr(ops, _name))
TABLE.update(amax=_reduction(ops.max), amin=_reduction(ops.min))
TABLE["logsumexp"] = _reduction(ops.logsumexp, converts=True)
TABLE["cumsum"] = lambda out, x, dim, _: ops.cumsum(x.to(out.dtype), dim)
TABLE["cumprod"] = lambda out, x, dim, _: ops.cumprod(x.to(out.dtype), dim)
TABLE["_softmax"] = lambda out, x, dim, _: ops.softmax(x.to(out.dtype), dim)
TABLE["_log_softmax"] = lambda out, x, dim, _: ops.log_softmax(x.to(out.dtype), dim)


@lowering("_safe_softmax")
def _safe_softmax(out: Output, x: Value, dim: int, _: Any) -> Value:
    """A row that is masked whole gives zeros, and gets them as its gradient."""
    is_masked = ops.all(ops.eq(x, -math.inf), dim, keepdims=True)
    return ops.where(is_masked, 0, ops.softmax(ops.where(is_masked, 0, x.to(out.dtype)), dim))


def _add_extreme(name: str, extreme: Lowering, position: Lowering) -> None:
    @lowering(f"{name}.default")
    def _(out: Output, x: Value) -> Any:
        # Unlike amax, this gives the gradient of a NaN result to the NaNs alone.
        return extreme(copies.gated(x, ops.eq(x, extreme(x)) | ops.isnan(x)))

    @lowering(f"{name}.dim")
    def _(out: Output, x: Value, dim: int, keepdim: bool) -> Any:
        indices = position(x, dim, keepdims=True)
        if x.ndim > 0:
            # Among ties, the whole gradient goes to the index that is returned.
            x = copies.gated(x, ops.eq(ops.positions(x, dim), indices))
        return extreme(x, dim, keepdims=keepdim), views.reshape(indices, out.shape)


_add_extreme("max", ops.max, ops.argmax)
_add_extreme("min", ops.min, ops.argmin)


def _add_spread(name: str, operator: Lowering) -> None:
    @lowering(f"{name}.correction")
    def spread(out: Output, x: Value, dim: Any, correction: Any, keepdim: bool) -> Any:
        return operator(
            x, dim, keepdims=keepdim, correction=1 if correction is None else correction
        )

    @lowering(f"{name}_mean.correction")
    def _(out: Output, x: Value, dim: Any, correction: Any, keepdim: bool) -> Any:
        return spread(out, x, dim, correction, keepdim), ops.mean(x, dim, keepdims=keepdim)


_add_spread("var", ops.var)
_add_spread("std", ops.std)


@lowering("linalg_vector_norm")
def _vector_norm(out: Output, x: Value, order: Any, dim: Any, keepdim: bool, _: Any) -> Value:
    return ops.vector_norm(x.to(out.dtype), dim, keepdims=keepdim, ord=order)


@lowering("_cdist_forward")
def _cdist(out: Output, x: Value, y: Value, order: Any, _: Any) -> Value:
    differences = views.expand_dims(x.widened(), -2) - views.expand_dims(y.widened(), -3)
    return ops.vector_norm(differences, -1, ord=order)


def _pdist(x: torch.Tensor, order: float = 2) -> Any:
    first, second = torch.triu_indices(len(x), len(x), 1, device=x.device)
    return torch.linalg.vector_norm(x[first] - x[second], order, -1)


DECOMPOSITIONS[torch.ops.aten._pdist_forward.default] = _pdist


@lowering("norm.ScalarOpt_dim norm.ScalarOpt_dim_dtype")
def _norm(out: Output, x: Value, order: Any, dim: Any, keepdim: bool, *_: Any) -> Any:
    return _vector_norm(out, x, 2 if order is None else order, dim, keepdim, None)
