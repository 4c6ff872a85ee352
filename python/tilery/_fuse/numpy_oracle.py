"""Asks NumPy itself for the dtype of a call's result, so that no promotion rule is restated."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tilery._fuse import trees
from tilery._fuse.number import Number
from tilery._fuse.trace import dtype_name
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
