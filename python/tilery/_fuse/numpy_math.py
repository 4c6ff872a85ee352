"""NumPy's arithmetic, reductions and joins, which are also CuPy's and JAX's.

Each translation takes an oracle for the result's dtype, and converts the operands so that tilery's
operator gives the same.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tilery import _operators as ty
from tilery._fuse import views
from tilery._fuse.calls import Function, Table, translate
from tilery._fuse.numpy_oracle import Oracle, sample
from tilery._fuse.tracer import Tracer, converted, unsupported, vector_order


def _arithmetic(name: str, operator: Function, count: int) -> Function:
    def call(ask: Oracle, *operands: Any, dtype: Any = None) -> Any:
        if len(operands) != count:
            unsupported(f"{name} with {len(operands)} arguments")
        result = ask(name, *operands, **({} if dtype is None else {"dtype": dtype}))
        return operator(*converted(operands, result))._converted(result)

    return call


def _comparison(operator: Function) -> Function:
    def call(ask: Oracle, x: Any, y: Any) -> Any:
        # Integers are compared by value, whatever their types.
        kinds = [np.asarray(sample(operand)).dtype.kind for operand in (x, y)]
        whole = all(kind in "bui" for kind in kinds)
        return operator(x, y) if whole else operator(*converted([x, y], ask("add", x, y)))

    return call


def without_oracle(name: str, function: Function) -> Function:
    return lambda ask, *given, **options: translate(name, function, given, options)


def _axes(x: Tracer, axis: Any) -> tuple[Tracer, Any]:
    """To NumPy, no axes means that nothing is reduced."""
    return (views.expand_dims(x, -1), -1) if axis == () else (x, axis)


def _reduction(name: str, operator: Function) -> Function:
    def call(
        ask: Oracle,
        x: Tracer,
        axis: Any = None,
        dtype: Any = None,
        *,
        keepdims: bool = False,
        **more: Any,
    ) -> Any:
        result = ask(name, x, **({} if dtype is None else {"dtype": dtype}))
        operand, axes = _axes(x._converted(result), axis)
        return operator(operand, axes, keepdims=keepdims and axis != (), **more)._converted(result)

    def plain(
        ask: Oracle, x: Tracer, axis: Any = None, dtype: Any = None, *, keepdims: bool = False
    ) -> Any:
        return call(ask, x, axis, dtype, keepdims=keepdims)

    def spread(
        ask: Oracle,
        x: Tracer,
        axis: Any = None,
        dtype: Any = None,
        *,
        ddof: Any = 0,
        keepdims: bool = False,
        correction: Any = None,
    ) -> Any:
        correction = ddof if correction is None else correction
        return call(ask, x, axis, dtype, keepdims=keepdims, correction=correction)

    return spread if name in ("var", "std") else plain


def _selection(name: str, operator: Function) -> Function:
    def call(ask: Oracle, x: Tracer, axis: Any = None, *, keepdims: bool = False) -> Any:
        return operator(*_axes(x, axis), keepdims=keepdims and axis != ())._converted(ask(name, x))

    return call


def _scan(name: str) -> Function:
    def call(ask: Oracle, x: Tracer, axis: Any = None, dtype: Any = None) -> Any:
        result = ask(name, x, dtype=dtype)
        x = views.reshape(x, -1) if axis is None or x.ndim == 0 else x
        return getattr(ty, name)(x._converted(result), axis or 0)._converted(result)

    return call


def _sign(x: Any) -> Any:
    return ty.where(ty.isnan(x), x, ty.sign(x))


def _reciprocal(x: Any) -> Any:
    if "float" not in x._dtype:
        unsupported("the reciprocal of an integer")
    return ty.reciprocal(x)


_SAME = "sqrt square exp exp2 expm1 log log2 log10 log1p sin cos tanh floor ceil trunc"
UNARY: dict[str, Function] = {name: getattr(ty, name) for name in _SAME.split()}
UNARY |= {"negative": ty.neg, "positive": ty.copy, "absolute": ty.abs, "fabs": ty.abs}
UNARY |= {"rint": ty.round, "round": ty.round, "invert": ty.bitwise_not}
UNARY |= {"sign": _sign, "reciprocal": _reciprocal}
_SAME = "add floor_divide remainder maximum minimum bitwise_and bitwise_or bitwise_xor"
BINARY: dict[str, Function] = {name: getattr(ty, name) for name in _SAME.split()}
BINARY |= {"subtract": ty.sub, "multiply": ty.mul, "divide": ty.div, "power": ty.pow}
COMPARISONS: dict[str, Function] = {"equal": ty.eq, "not_equal": ty.ne, "less": ty.lt}
COMPARISONS |= {"less_equal": ty.le, "greater": ty.gt, "greater_equal": ty.ge}
OPERATORS = {
    name: operator.__name__
    for name, operator in (BINARY | COMPARISONS).items()
    if name not in ("maximum", "minimum")
}
"""The ufunc behind each of Python's binary operators, and tilery's name for it."""

MATH = Table({name: _arithmetic(name, operator, 1) for name, operator in UNARY.items()})
MATH.update({name: _arithmetic(name, operator, 2) for name, operator in BINARY.items()})
MATH.update({name: _comparison(operator) for name, operator in COMPARISONS.items()})
for _name in "isnan isinf isfinite logical_not logical_and logical_or logical_xor".split():  # noqa: SIM905
    MATH[_name] = without_oracle(_name, getattr(ty, _name))
for _name in ("sum", "prod", "mean", "var", "std"):
    MATH[_name] = _reduction(_name, getattr(ty, _name))
for _name in ("max", "min", "argmax", "argmin", "all", "any"):
    MATH[_name] = _selection(_name, getattr(ty, _name))
MATH.update(amax=MATH["max"], amin=MATH["min"], cumsum=_scan("cumsum"), cumprod=_scan("cumprod"))


@MATH.add()
def _count_nonzero(ask: Oracle, x: Tracer, axis: Any = None, *, keepdims: bool = False) -> Any:
    return MATH["sum"](ask, ty.ne(x, 0), axis, keepdims=keepdims)


@MATH.add()
def _norm(ask: Oracle, x: Tracer, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    order = vector_order(x, ord, axis)
    x = x._converted(ask("mean", x))
    return ty.vector_norm(x, axis, keepdims=keepdims, ord=order)


@MATH.add()
def _where(ask: Oracle, condition: Tracer, x: Any, y: Any) -> Any:
    if not isinstance(condition, Tracer):
        unsupported("where with a condition that is no array")
    result = ask("where", condition, x, y)
    if not isinstance(x, Tracer) and not isinstance(y, Tracer):
        x = condition._trace.full((), x, result)
    return ty.where(condition._converted("bool"), *converted([x, y], result))


@MATH.add()
def _clip(
    ask: Oracle, x: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None
) -> Any:
    operands = [x, min if a_min is None else a_min, max if a_max is None else a_max]
    return ty.clamp(*converted(operands, ask("clip", *operands)))


@MATH.add()
def _nan_to_num(
    ask: Oracle, x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    return ty.nan_to_num(x, nan=nan, posinf=posinf, neginf=neginf)


@MATH.add()
def _concatenate(ask: Oracle, arrays: Sequence[Tracer], axis: Any = 0) -> Any:
    parts = converted(arrays, ask("concatenate", list(arrays)))
    return views.concat([views.reshape(x, -1) for x in parts] if axis is None else parts, axis or 0)


@MATH.add()
def _stack(ask: Oracle, arrays: Sequence[Tracer], axis: int = 0) -> Any:
    return views.stack(converted(arrays, ask("concatenate", list(arrays))), axis)
