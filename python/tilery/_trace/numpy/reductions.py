"""NumPy's reductions and scans."""

import math
from collections.abc import Callable
from typing import Any

from tilery._graph import ops, views
from tilery._graph.builder import UnsupportedError, Value, integers
from tilery._trace.numpy.oracle import TABLE, Oracle, Translation, translation

Function = Callable[..., Any]


def _reduced(operator: Function, x: Value, axis: Any, keepdims: bool, **options: Any) -> Any:
    """To NumPy, no axes means that nothing is reduced."""
    if axis == ():
        x, axis, keepdims = views.expand_dims(x, -1), -1, False
    return operator(x, axis, keepdims=keepdims, **options)


def _dtype(ask: Oracle, name: str, x: Value, dtype: Any) -> str:
    return ask(name, x, **({} if dtype is None else {"dtype": dtype}))


def _total(name: str, operator: Function) -> Translation:
    def call(
        ask: Oracle, x: Value, axis: Any = None, dtype: Any = None, *, keepdims: bool = False
    ) -> Any:
        result = _dtype(ask, name, x, dtype)
        return _reduced(operator, x.to(result), axis, keepdims).to(result)

    return call


def _spread(name: str, operator: Function) -> Translation:
    def call(
        ask: Oracle,
        x: Value,
        axis: Any = None,
        dtype: Any = None,
        *,
        ddof: Any = 0,
        keepdims: bool = False,
        correction: Any = None,
    ) -> Any:
        result, correction = _dtype(ask, name, x, dtype), ddof if correction is None else correction
        return _reduced(operator, x.to(result), axis, keepdims, correction=correction).to(result)

    return call


def _selection(name: str, operator: Function) -> Translation:
    def call(ask: Oracle, x: Value, axis: Any = None, *, keepdims: bool = False) -> Any:
        return _reduced(operator, x, axis, keepdims).to(ask(name, x))

    return call


def _scan(name: str, operator: Function) -> Translation:
    def call(ask: Oracle, x: Value, axis: Any = None, dtype: Any = None) -> Any:
        result = ask(name, x, dtype=dtype)
        x = views.reshape(x, -1) if axis is None or x.ndim == 0 else x
        return operator(x.to(result), axis or 0).to(result)

    return call


def _without_nan(x: Value, value: float) -> Value:
    return ops.where(ops.isnan(x), value, x) if x.is_float else x


def _skipping_nan(operator: Function, neutral: float) -> Function:
    return lambda x, *given, **options: operator(_without_nan(x, neutral), *given, **options)


def _nan_extreme(operator: Function, neutral: float) -> Function:
    def call(x: Value, axis: Any, keepdims: bool) -> Any:
        found = operator(_without_nan(x, neutral), axis, keepdims=keepdims)
        is_empty = ops.all(ops.isnan(x), axis, keepdims=keepdims)
        return ops.where(is_empty, math.nan, found) if x.is_float else found

    return call


def _count(x: Value, axis: Any, keepdims: bool) -> Value:
    return ops.count_nonzero(ops.eq(x, x), axis, keepdims=keepdims).to(x.dtype)


def _nanmean(x: Value, axis: Any, keepdims: bool) -> Value:
    x = x.widened()
    return ops.sum(_without_nan(x, 0), axis, keepdims=keepdims) / _count(x, axis, keepdims)


def _nanvar(x: Value, axis: Any, keepdims: bool, correction: Any) -> Value:
    x = x.widened()
    squares = ops.where(ops.isnan(x), 0.0, ops.square(x - _nanmean(x, axis, True)))
    freedom = _count(x, axis, keepdims) - correction
    return ops.where(freedom > 0, ops.sum(squares, axis, keepdims=keepdims) / freedom, math.nan)


_TOTALS = {"sum": ops.sum, "prod": ops.prod, "mean": ops.mean, "nanmean": _nanmean}
_TOTALS |= {"nansum": _skipping_nan(ops.sum, 0), "nanprod": _skipping_nan(ops.prod, 1)}
_SPREADS = {"var": ops.var, "std": ops.std, "nanvar": _nanvar}
_SPREADS |= {"nanstd": lambda *given, **options: ops.sqrt(_nanvar(*given, **options))}
_SELECTIONS = {
    name: getattr(ops, name) for name in ("max", "min", "argmax", "argmin", "all", "any")
}
_SELECTIONS |= {"amax": ops.max, "amin": ops.min}
_SELECTIONS |= {
    "nanmax": _nan_extreme(ops.max, -math.inf),
    "nanmin": _nan_extreme(ops.min, math.inf),
}
_SCANS = {"cumsum": ops.cumsum, "cumprod": ops.cumprod}
_SCANS |= {"nancumsum": _skipping_nan(ops.cumsum, 0), "nancumprod": _skipping_nan(ops.cumprod, 1)}

for _make, _operators in (
    (_total, _TOTALS),
    (_spread, _SPREADS),
    (_selection, _SELECTIONS),
    (_scan, _SCANS),
):
    TABLE.update({name: _make(name, operator) for name, operator in _operators.items()})


@translation
def _count_nonzero(ask: Oracle, x: Value, axis: Any = None, *, keepdims: bool = False) -> Any:
    return TABLE["sum"](ask, ops.ne(x, 0), axis, keepdims=keepdims)


@translation
def _norm(ask: Oracle, x: Value, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if ord not in (None, "fro") and (x.ndim if axis is None else len(integers(axis))) != 1:
        raise UnsupportedError(f"the matrix norm with ord={ord!r}")
    order = 2 if ord in (None, "fro") else ord
    return ops.vector_norm(x.to(ask("mean", x)), axis, keepdims=keepdims, ord=order)


@translation
def _diff(ask: Oracle, x: Value, n: int = 1, axis: int = -1) -> Any:
    if n < 1 or x.ndim == 0:
        raise UnsupportedError(f"diff with n={n} of rank {x.ndim}")
    for _ in range(n):
        ends = views.cut(x, axis, 1, views.END), views.cut(x, axis, 0, -1)
        x = ops.ne(*ends) if x.dtype == "bool" else ops.sub(*ends)
    return x
