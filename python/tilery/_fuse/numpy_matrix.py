"""NumPy's matrix products."""

import math
from typing import Any

from tilery import _operators as ty
from tilery._fuse import views
from tilery._fuse.calls import Table
from tilery._fuse.numpy_oracle import Oracle
from tilery._fuse.tracer import Tracer, unsupported

MATRIX = Table()


def _promoted(ask: Oracle, name: str, a: Any, b: Any) -> tuple[Any, Any]:
    if not (isinstance(a, Tracer) and isinstance(b, Tracer)):
        unsupported(f"{name} of anything but two arrays")
    dtype = ask(name, a, b)
    return a._converted(dtype), b._converted(dtype)


@MATRIX.add()
def _matmul(ask: Oracle, a: Any, b: Any) -> Any:
    return ty.matmul(*_promoted(ask, "matmul", a, b))


@MATRIX.add()
def _dot(ask: Oracle, a: Any, b: Any) -> Any:
    a, b = _promoted(ask, "dot", a, b)
    if 0 in (a.ndim, b.ndim):
        return ty.mul(a, b)
    if b.ndim <= 2 or a.ndim == 1:
        return ty.matmul(a, b)
    # Each row of a meets each matrix of b, where matmul would pair them off.
    rows = views.reshape(a, math.prod(a.shape[:-1]), a.shape[-1])
    product = views.move_axes(ty.matmul(rows, b), -2, 0)
    return views.reshape(product, *a.shape[:-1], *product.shape[1:])
