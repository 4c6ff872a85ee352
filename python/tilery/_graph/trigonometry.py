"""Circular and hyperbolic functions that are no operators of tilery's, to a few ulps.

Each takes float32 or float64 arrays of one dtype. A branch that is not taken gets a harmless
argument, since its gradient would otherwise be 0 times infinity.
"""

import math

from tilery._graph import ops
from tilery._graph.builder import Value
from tilery._graph.copies import gated
from tilery._graph.formulas import signbit
from tilery._graph.views import detach

# Past this, 1 is lost beside a square even in float64.
_HUGE = 2.0**28


def _signed(size: float, like: Value) -> Value:
    return ops.where(signbit(like), -size, like.builder.full((), size, like.dtype))


def tan(x: Value) -> Value:
    return ops.sin(x) / ops.cos(x)


def _half_exp(x: Value) -> Value:
    """exp(x) / 2, which overflows later than exp(x) does."""
    root = ops.exp(x * 0.5)
    return root * 0.5 * root


def cosh(x: Value) -> Value:
    return _half_exp(x) + _half_exp(-x)


def sinh(x: Value) -> Value:
    is_small = ops.abs(x) < 1
    small = ops.where(is_small, x, 0)
    near = (ops.expm1(small) - ops.expm1(-small)) * 0.5
    return ops.where(is_small, near, _half_exp(x) - _half_exp(-x))


def _small_atan(t: Value) -> Value:
    """For |t| up to 1. Halving the angle twice leaves a tangent under 0.2, for a Taylor series."""
    first = 1 + ops.sqrt(1 + ops.square(t))
    divisor = first * (1 + ops.sqrt(1 + ops.square(t / first)))
    square = ops.square(t / divisor)
    series = t.builder.full((), 0, t.dtype)
    for power in reversed(range(11 if t.dtype == "float64" else 5)):
        series = 1 / (2 * power + 1) - square * series
    return t * (4 * series / divisor)


def atan2(y: Value, x: Value) -> Value:
    is_steep = ops.abs(y) > ops.abs(x)
    near, far = ops.where(is_steep, x, y), ops.where(is_steep, y, x)
    # Two infinities count as two ones. At the origin, only the signs count.
    is_corner = ops.isinf(x) & ops.isinf(y)
    near = ops.where(is_corner, _signed(1, near), gated(near, ops.ne(far, 0)))
    angle = _small_atan(near / ops.where(is_corner | ops.eq(far, 0), _signed(1, far), far))
    flat = ops.where(signbit(x), angle + _signed(math.pi, y), angle)
    return ops.where(is_steep, _signed(math.pi / 2, y) - angle, flat)


def atan(x: Value) -> Value:
    return atan2(x, x.builder.full((), 1, x.dtype))


def _other_leg(x: Value) -> Value:
    return ops.sqrt(gated(1 - x, ops.ne(x, -1)) * gated(1 + x, ops.ne(x, 1)))


def asin(x: Value) -> Value:
    return atan2(x, _other_leg(x))


def acos(x: Value) -> Value:
    return atan2(_other_leg(x), x)


def _log_of_twice(size: Value, is_huge: Value) -> Value:
    return ops.log(ops.where(is_huge, size, 1)) + math.log(2)


def asinh(x: Value) -> Value:
    sign = _signed(1, x)
    is_huge = (size := x * sign) > _HUGE
    small = ops.where(is_huge, 0, size)
    near = ops.log1p(small + ops.square(small) / (1 + ops.sqrt(1 + ops.square(small))))
    return ops.where(is_huge, _log_of_twice(size, is_huge), near) * sign


def acosh(x: Value) -> Value:
    small = ops.where(is_huge := x > _HUGE, 2, x)
    near = ops.log1p(small - 1 + ops.sqrt(small - 1) * ops.sqrt(small + 1))
    return ops.where(is_huge, _log_of_twice(x, is_huge), near)


def atanh(x: Value) -> Value:
    return (ops.log1p(x) - ops.log1p(-x)) * 0.5


def hypot(x: Value, y: Value) -> Value:
    larger = detach(ops.maximum(ops.abs(x), ops.abs(y)))
    scale = ops.where(larger > 0, larger, 1)
    length = ops.sqrt(ops.square(x / scale) + ops.square(y / scale)) * scale
    return ops.where(ops.isinf(x) | ops.isinf(y), math.inf, length)
