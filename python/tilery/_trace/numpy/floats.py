"""NumPy's ufuncs that work on the bits of a number, or that have two results."""

import math
from typing import Any

import numpy as np

from tilery._graph import formulas, ops
from tilery._graph.builder import UnsupportedError, Value
from tilery._trace.numpy.oracle import TABLE, Oracle, translation

# The layout of a float64.
_FRACTION_BITS, _BIAS = 52, 1023


def _as_array(x: Any, like: Value, dtype: str) -> Value:
    return x.to(dtype) if type(x) is Value else like.builder.full((), x, dtype)


def _power_of_two(exponent: Value) -> Value:
    return ops.bitcast(ops.bitwise_left_shift(exponent + _BIAS, _FRACTION_BITS), "float64")


def _taken_apart(x: Value) -> tuple[Value, Value]:
    """frexp of a float64. A subnormal is first scaled up, since its bits hold no exponent."""
    lift = ops.where(ops.abs(x) < 2.0**-1022, 64, x.builder.full((), 0, "int64"))
    bits = ops.bitcast(x * _power_of_two(lift), "int64")
    exponent = ops.bitwise_and(ops.bitwise_right_shift(bits, _FRACTION_BITS), 2047) - (_BIAS - 1)
    fraction = ops.bitcast(bits - ops.bitwise_left_shift(exponent, _FRACTION_BITS), "float64")
    is_plain = ops.isfinite(x) & ops.ne(x, 0)
    return ops.where(is_plain, fraction, x), ops.where(is_plain, exponent - lift, 0)


@translation
def _frexp(ask: Oracle, x: Value) -> Any:
    fraction, exponent = _taken_apart(x.to("float64"))
    return fraction.to(ask("sqrt", x)), exponent.to("int32")


@translation
def _ldexp(ask: Oracle, x: Any, shift: Any) -> Any:
    dtype, like = ask("ldexp", x, shift), x if type(x) is Value else shift
    fraction, exponent = _taken_apart(_as_array(x, like, dtype).to("float64"))
    shift = ops.clamp(_as_array(shift, like, "int64"), -4096, 4096)
    total = ops.clamp(exponent + shift, -2000, 2000)
    # The first product is exact, so a subnormal result is rounded only once.
    half = ops.bitwise_right_shift(total, 1)
    return (fraction * _power_of_two(half) * _power_of_two(total - half)).to(dtype)


@translation
def _modf(ask: Oracle, x: Value) -> Any:
    whole = ops.trunc(x := x.to(ask("sqrt", x)))
    return formulas.copysign(ops.where(ops.isinf(x), 0, x - whole), x), whole


@translation
def _divmod(ask: Oracle, x: Any, y: Any) -> Any:
    return TABLE["floor_divide"](ask, x, y), TABLE["remainder"](ask, x, y)


@translation
def _nextafter(ask: Oracle, x: Any, toward: Any) -> Any:
    dtype, like = ask("nextafter", x, toward), x if type(x) is Value else toward
    if not dtype.startswith("float") or not dtype[5:].isdigit():
        raise UnsupportedError(f"nextafter in {dtype}")
    x, toward = (_as_array(each, like, dtype) for each in (x, toward))
    # From a zero of the right sign, as from any other float, the bits count away from 0.
    start = ops.where(ops.eq(x, 0), formulas.copysign(x, toward), x)
    bits = ops.bitcast(start, f"int{dtype[5:]}")
    moved = ops.bitcast(
        ops.where(ops.eq(x < toward, formulas.signbit(start)), bits - 1, bits + 1), dtype
    )
    is_nan = ops.isnan(x) | ops.isnan(toward)
    # Of two zeros NumPy gives the second, but its older releases give the first in float16.
    unmoved = toward if np.signbit(np.nextafter(*np.array([0.0, -0.0], dtype))) else x
    return ops.where(is_nan, math.nan, ops.where(ops.eq(x, toward), unmoved, moved))


@translation
def _spacing(ask: Oracle, x: Value) -> Any:
    x = x.to(ask("spacing", x))
    # In float16 alone, NumPy steps upwards from a negative number too.
    upwards = x.builder.full((), math.inf, x.dtype)
    toward = upwards if x.dtype == "float16" else ops.where(x < 0, -upwards, upwards)
    return ops.where(ops.isinf(x), math.nan, _nextafter(ask, x, toward) - x)


@translation
def _bitwise_count(ask: Oracle, x: Value) -> Any:
    dtype = ask("bitwise_count", x)
    counts = ops.bitcast(x, "int64") if x.dtype == "uint64" else ops.abs(x.to("int64"))
    # Each round adds neighbouring fields of that many bits.
    for width in (1, 2, 4, 8, 16, 32):
        low = (2**64 - 1) // (2**width + 1)
        high = ops.bitwise_right_shift(counts, width)
        counts = ops.bitwise_and(counts, low) + ops.bitwise_and(high, low)
    return counts.to(dtype)
