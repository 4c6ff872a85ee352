"""Elementwise functions that both array libraries have, and that are no operators of tilery's.

Each takes arrays of one dtype.
"""

from tilery._graph import ops
from tilery._graph.builder import Value


def fmax(x: Value, y: Value) -> Value:
    return ops.where(ops.isnan(y) | (x >= y), x, y)


def fmin(x: Value, y: Value) -> Value:
    return ops.where(ops.isnan(y) | (x <= y), x, y)


def fmod(x: Value, y: Value) -> Value:
    """What a division that rounds towards 0 leaves."""
    if x.is_float:
        # The remainder of the magnitudes is exact, and a zero keeps its sign.
        size = ops.remainder(ops.abs(x), ops.abs(y))
        return ops.where(x < 0, -size, ops.where(ops.eq(x, 0) & ops.eq(size, 0), x, size))
    left = ops.remainder(x, y)
    return ops.where(ops.ne(left, 0) & ops.ne(x < 0, y < 0), left - y, left)


def signbit(x: Value) -> Value:
    if not x.is_float:
        return x < 0
    wide = x.widened()
    return ops.bitcast(wide, "int64" if wide.dtype == "float64" else "int32") < 0


def copysign(x: Value, y: Value) -> Value:
    return ops.where(signbit(y), -ops.abs(x), ops.abs(x))
