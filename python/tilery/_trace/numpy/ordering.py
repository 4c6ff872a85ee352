"""NumPy's sorts and searches. tilery's sort is stable, which serves for each kind."""

from typing import Any

from tilery._graph import ops, views
from tilery._graph.builder import UnsupportedError, Value
from tilery._trace.numpy.oracle import Oracle, converted, translation


def _along(x: Value, axis: int | None) -> tuple[Value, int]:
    if x.ndim == 0:
        raise UnsupportedError("sorting an array of rank 0")
    return (views.reshape(x, -1), 0) if axis is None else (x, axis)


@translation
def _sort(ask: Oracle, x: Value, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    return ops.sort(*_along(x, axis))


@translation
def _argsort(ask: Oracle, x: Value, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    return ops.argsort(*_along(x, axis)).to(ask("argsort", x))


@translation
def _searchsorted(ask: Oracle, x: Value, v: Any, side: str = "left") -> Any:
    if x.ndim != 1 or side not in ("left", "right"):
        raise UnsupportedError(f"searchsorted of rank {x.ndim} with side={side!r}")
    # NumPy makes an array of a number, so it has its full width.
    if type(v) is not Value:
        v = x.builder.add("reshape", [v])
    found = ops.searchsorted(*converted([x, v], ask("add", x, v)), side == "right")
    return found.to(ask("argsort", x))
