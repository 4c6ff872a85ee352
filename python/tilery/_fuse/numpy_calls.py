"""NumPy's functions and methods on stand-ins, which are also CuPy's and JAX's.

No promotion rule is restated here. Each translation takes an oracle that asks the library itself
for the result's dtype, and converts the operands so that tilery's operator gives the same.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tilery import _operators as ty
from tilery._fuse import purity, trees, views
from tilery._fuse.calls import Function, Table, translate
from tilery._fuse.number import Number
from tilery._fuse.numpy_matrix import MATRIX
from tilery._fuse.numpy_views import VIEWS
from tilery._fuse.trace import Trace, dtype_name
from tilery._fuse.tracer import Tracer, unsupported

Oracle = Callable[..., str]
"""From the name of a function and its arguments, to the name of its result's dtype."""

_SYMBOLS = {"SymBool": True, "SymInt": 1, "SymFloat": 1.0}
"""A number of the kind of each of torch.compile's symbols."""


def numpy_dtype(name: str) -> Any:
    if name.startswith(("bfloat", "float8")):
        import ml_dtypes

        return np.dtype(getattr(ml_dtypes, name))
    return np.dtype(name)


def sample(value: Any) -> Any:
    """One element that promotes as `value` does."""
    if isinstance(value, Tracer):
        return np.ones(1, numpy_dtype(value._dtype))
    value = value.peek() if type(value) is Number else value
    return _SYMBOLS.get(type(value).__name__, value)


def ask_numpy(name: str, *operands: Any, **options: Any) -> str:
    with np.errstate(all="ignore"):
        dtype = getattr(np, name)(*trees.map_leaves(sample, operands), **options).dtype
    if dtype.kind == "u" and dtype.itemsize > 1:
        unsupported(f"{name} with a {dtype} result (pass dtype=np.int64, or convert first)")
    return dtype_name(dtype)


def _converted(operands: Sequence[Any], dtype: str) -> list[Any]:
    return [x._converted(dtype) if isinstance(x, Tracer) else x for x in operands]


def _arithmetic(name: str, operator: Function, count: int) -> Function:
    def call(ask: Oracle, *operands: Any, dtype: Any = None) -> Any:
        if len(operands) != count:
            unsupported(f"{name} with {len(operands)} arguments")
        result = ask(name, *operands, **({} if dtype is None else {"dtype": dtype}))
        return operator(*_converted(operands, result))._converted(result)

    return call


def _comparison(operator: Function) -> Function:
    def call(ask: Oracle, x: Any, y: Any) -> Any:
        # Integers are compared by value, whatever their types.
        kinds = [np.asarray(sample(operand)).dtype.kind for operand in (x, y)]
        whole = all(kind in "bui" for kind in kinds)
        return operator(x, y) if whole else operator(*_converted([x, y], ask("add", x, y)))

    return call


def _plain(name: str, function: Function) -> Function:
    """For what needs no oracle."""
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


_SAME = "sqrt square exp exp2 expm1 log log2 log1p sin cos tanh floor ceil trunc"
UNARY: dict[str, Function] = {name: getattr(ty, name) for name in _SAME.split()}
UNARY |= {"negative": ty.neg, "positive": ty.copy, "absolute": ty.abs, "fabs": ty.abs}
UNARY |= {"rint": ty.round, "round": ty.round, "invert": ty.bitwise_not}
UNARY |= {"sign": _sign, "reciprocal": _reciprocal, "log10": lambda x: ty.log2(x) * np.log10(2)}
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

TABLE = Table({name: _plain(name, view) for name, view in VIEWS.items()})
TABLE.update({name: _arithmetic(name, operator, 1) for name, operator in UNARY.items()})
TABLE.update({name: _arithmetic(name, operator, 2) for name, operator in BINARY.items()})
TABLE.update({name: _comparison(operator) for name, operator in COMPARISONS.items()})
for _name in "isnan isinf isfinite logical_not logical_and logical_or logical_xor".split():  # noqa: SIM905
    TABLE[_name] = _plain(_name, getattr(ty, _name))
for _name in ("sum", "prod", "mean", "var", "std"):
    TABLE[_name] = _reduction(_name, getattr(ty, _name))
for _name in ("max", "min", "argmax", "argmin", "all", "any"):
    TABLE[_name] = _selection(_name, getattr(ty, _name))
TABLE.update(MATRIX)
TABLE.update(amax=TABLE["max"], amin=TABLE["min"], cumsum=_scan("cumsum"), cumprod=_scan("cumprod"))


@TABLE.add()
def _count_nonzero(ask: Oracle, x: Tracer, axis: Any = None, *, keepdims: bool = False) -> Any:
    return TABLE["sum"](ask, ty.ne(x, 0), axis, keepdims=keepdims)


@TABLE.add()
def _norm(ask: Oracle, x: Tracer, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if ord not in (None, "fro") and (x.ndim if axis is None else len(views.listed(axis))) != 1:
        unsupported("a matrix norm")
    x = x._converted(ask("mean", x))
    return ty.vector_norm(x, axis, keepdims=keepdims, ord=2 if ord in (None, "fro") else ord)


@TABLE.add()
def _where(ask: Oracle, condition: Tracer, x: Any, y: Any) -> Any:
    if not isinstance(condition, Tracer):
        unsupported("where with a condition that is no array")
    result = ask("where", condition, x, y)
    if not isinstance(x, Tracer) and not isinstance(y, Tracer):
        x = condition._trace.full((), x, result)
    return ty.where(condition._converted("bool"), *_converted([x, y], result))


@TABLE.add()
def _clip(
    ask: Oracle, x: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None
) -> Any:
    operands = [x, min if a_min is None else a_min, max if a_max is None else a_max]
    return ty.clamp(*_converted(operands, ask("clip", *operands)))


@TABLE.add()
def _nan_to_num(
    ask: Oracle, x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    return ty.nan_to_num(x, nan=nan, posinf=posinf, neginf=neginf)


@TABLE.add()
def _concatenate(ask: Oracle, arrays: Sequence[Tracer], axis: Any = 0) -> Any:
    parts = _converted(arrays, ask("concatenate", list(arrays)))
    return views.concat([views.reshape(x, -1) for x in parts] if axis is None else parts, axis or 0)


@TABLE.add()
def _stack(ask: Oracle, arrays: Sequence[Tracer], axis: int = 0) -> Any:
    return views.stack(_converted(arrays, ask("concatenate", list(arrays))), axis)


_FUNCTIONS = {getattr(np.linalg if name == "norm" else np, name): TABLE[name] for name in TABLE}
purity.COMPUTING.update(map(id, [*_FUNCTIONS, np.finfo, np.iinfo]))


def call(
    trace: Trace,
    ask: Oracle,
    label: str,
    translation: Function,
    arguments: Sequence[Any],
    options: Mapping[str, Any],
) -> Any:
    arguments, named = trees.map_leaves(trace.lift, (tuple(arguments), dict(options)))
    targets = trees.leaves_of(named.pop("out", None))
    result = translate(label, functools.partial(translation, ask), arguments, named)
    return result if targets[0] is None else targets[0]._assign(result, label)


def dispatch(
    trace: Trace, function: Any, arguments: Sequence[Any], options: Mapping[str, Any]
) -> Any:
    label = f"numpy.{function.__name__}"
    if function not in _FUNCTIONS:
        unsupported(label)
    return call(trace, ask_numpy, label, _FUNCTIONS[function], arguments, options)
