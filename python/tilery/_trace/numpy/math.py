"""NumPy's elementwise functions.

Each translation asks an oracle for the result's dtype, and converts the operands so that tilery's
operator gives the same.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tilery._graph import formulas, ops, trigonometry
from tilery._graph.builder import UnsupportedError, Value
from tilery._trace.number import Number
from tilery._trace.numpy.oracle import (
    TABLE,
    Oracle,
    Translation,
    converted,
    sample,
    translation,
    without_oracle,
)

Function = Callable[..., Any]


def _in_dtype(operands: Any, dtype: str) -> list[Any]:
    """NumPy rounds a number to a narrow dtype before it computes, and tilery would not."""
    arrays = [x for x in operands if type(x) is Value]
    if arrays and dtype in ("float16", "bfloat16"):
        full = arrays[0].builder.full
        operands = [x if x is None or type(x) is Value else full((), x, dtype) for x in operands]
    if arrays and dtype == "uint64":
        operands = [x if type(x) is Value else _as_uint64(arrays[0], x) for x in operands]
    return converted(operands, dtype)


def _signed(number: Any) -> int:
    return (int(number) + 2**63) % 2**64 - 2**63


def _as_uint64(like: Value, number: Any) -> Value:
    """A number reaches a kernel as an int64, so a larger one goes as the same bits."""
    bits = number._pool.formula(_signed, [number]) if type(number) is Number else _signed(number)
    return like.builder.full((), bits, "uint64")


def _arithmetic(name: str, operator: Function, count: int) -> Translation:
    def call(ask: Oracle, *operands: Any, dtype: Any = None) -> Any:
        if len(operands) != count:
            raise UnsupportedError(f"{name} with {len(operands)} arguments")
        result = ask(name, *operands, **({} if dtype is None else {"dtype": dtype}))
        # A whole exponent is exact in any dtype, and as a number it may become multiplications.
        is_exact = name == "power" and type(operands[1]) is int
        return operator(*(converted if is_exact else _in_dtype)(operands, result)).to(result)

    return call


def _comparison(operator: Function) -> Translation:
    def call(ask: Oracle, x: Any, y: Any) -> Any:
        # Integers are compared by value, whatever their types.
        kinds = [np.asarray(sample(operand)).dtype.kind for operand in (x, y)]
        whole = all(kind in "bui" for kind in kinds)
        return operator(x, y) if whole else operator(*converted([x, y], ask("add", x, y)))

    return call


def _reciprocal(x: Value) -> Value:
    if not x.is_float:
        raise UnsupportedError("the reciprocal of an integer")
    return ops.reciprocal(x)


def _of_arrays(formula: Function) -> Function:
    """The formula gets both operands as arrays, and rounds once."""

    def call(x: Any, y: Any) -> Any:
        like = x if type(x) is Value else y
        arrays = (a if type(a) is Value else like.builder.full((), a, like.dtype) for a in (x, y))
        return formula(*(a.widened() for a in arrays))

    return call


def _heaviside(x: Value, at_zero: Value) -> Value:
    return ops.where(ops.isnan(x), x, ops.where(ops.eq(x, 0), at_zero, (x > 0).to(x.dtype)))


def _logaddexp(x: Value, y: Value, log_base: float = 1.0) -> Value:
    # Two equal infinities have no difference.
    gap = ops.where(ops.eq(x, y), 0.0, -ops.abs(x - y))
    return ops.maximum(x, y) + ops.log1p(ops.exp(gap * log_base)) / log_base


def _cbrt(x: Value) -> Value:
    # A third is inexact, which one of Newton's steps mends.
    guess = formulas.copysign(ops.pow(ops.abs(x), 1 / 3), x)
    root = guess - (guess - x / ops.square(guess)) / 3
    return ops.where(ops.isfinite(x) & ops.ne(x, 0), root, x)


def _widened(formula: Function) -> Function:
    return lambda x: formula(x.widened())


_SAME = "sqrt square exp exp2 expm1 log log2 log10 log1p sin cos tanh floor ceil trunc"
UNARY: dict[str, Function] = {name: getattr(ops, name) for name in _SAME.split()}
UNARY |= {"negative": ops.neg, "positive": ops.copy, "absolute": ops.abs, "fabs": ops.abs}
UNARY |= {"rint": ops.round, "round": ops.round, "invert": ops.bitwise_not, "conjugate": ops.copy}
UNARY |= {"sign": lambda x: ops.where(ops.isnan(x), x, ops.sign(x)), "reciprocal": _reciprocal}
UNARY |= dict.fromkeys(["deg2rad", "radians"], lambda x: x * (math.pi / 180))
UNARY |= dict.fromkeys(["rad2deg", "degrees"], lambda x: x * (180 / math.pi))
for _name in ("tan", "sinh", "cosh", "arcsin", "arccos", "arctan", "arcsinh", "arccosh", "arctanh"):
    UNARY[_name] = _widened(getattr(trigonometry, _name.replace("arc", "a")))
UNARY["cbrt"] = _widened(_cbrt)
_SAME = "add floor_divide remainder maximum minimum bitwise_and bitwise_or bitwise_xor"
BINARY: dict[str, Function] = {name: getattr(ops, name) for name in _SAME.split()}
BINARY |= {"subtract": ops.sub, "multiply": ops.mul, "divide": ops.div, "power": ops.pow}
BINARY |= {"float_power": ops.pow}
BINARY |= {"fmax": _of_arrays(formulas.fmax), "fmin": _of_arrays(formulas.fmin)}
BINARY |= {"fmod": _of_arrays(formulas.fmod), "heaviside": _of_arrays(_heaviside)}
BINARY |= {"logaddexp": _of_arrays(_logaddexp), "copysign": _of_arrays(formulas.copysign)}
BINARY |= {"logaddexp2": _of_arrays(lambda x, y: _logaddexp(x, y, math.log(2)))}
BINARY |= {"arctan2": _of_arrays(trigonometry.atan2), "hypot": _of_arrays(trigonometry.hypot)}
BINARY |= {"left_shift": ops.bitwise_left_shift, "right_shift": ops.bitwise_right_shift}
COMPARISONS: dict[str, Function] = {"equal": ops.eq, "not_equal": ops.ne, "less": ops.lt}
COMPARISONS |= {"less_equal": ops.le, "greater": ops.gt, "greater_equal": ops.ge}

TABLE.update({name: _arithmetic(name, operator, 1) for name, operator in UNARY.items()})
TABLE.update({name: _arithmetic(name, operator, 2) for name, operator in BINARY.items()})
TABLE.update({name: _comparison(operator) for name, operator in COMPARISONS.items()})
for _name in "isnan isinf isfinite logical_not logical_and logical_or logical_xor".split():  # noqa: SIM905
    TABLE[_name] = without_oracle(getattr(ops, _name))
TABLE["signbit"] = without_oracle(formulas.signbit)


@translation
def _where(ask: Oracle, condition: Value, x: Any, y: Any) -> Any:
    if type(condition) is not Value:
        raise UnsupportedError("where with a condition that is no array")
    result = ask("where", condition, x, y)
    if type(x) is not Value and type(y) is not Value:
        x = condition.builder.full((), x, result)
    return ops.where(condition.to("bool"), *converted([x, y], result))


@translation
def _clip(
    ask: Oracle, x: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None
) -> Any:
    bounds = [min if a_min is None else a_min, max if a_max is None else a_max]
    result = ask("clip", x, *bounds)
    if type(x) is not Value:
        raise UnsupportedError("clip of a number")
    # A cast takes a bound beyond the dtype's range to the end of that range, or to infinity.
    if "float" not in result:
        limits = np.iinfo(result) if result != "bool" else None
        bounds = [
            int(np.clip(b, limits.min, limits.max)) if limits and type(b) is int else b
            for b in bounds
        ]
    bounds = [b if b is None or type(b) is Value else x.builder.full((), b, result) for b in bounds]
    return ops.clamp(*converted([x, *bounds], result))


@translation
def _nan_to_num(
    ask: Oracle, x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    return ops.nan_to_num(x, nan=nan, posinf=posinf, neginf=neginf)
