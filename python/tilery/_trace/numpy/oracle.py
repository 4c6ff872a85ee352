"""Asks the library itself for the dtype of a result, so that no promotion rule is restated."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tilery._graph.builder import Value
from tilery._graph.graph import dtype_name
from tilery._trace import trees
from tilery._trace.number import Number

Oracle = Callable[..., str]
"""From the name of a function and its arguments, to the name of its result's dtype."""
Translation = Callable[..., Any]
"""It takes an oracle, and then a call's arguments with a Value for each array. It has only the
parameters that it honours, so a call with any other is left to the library.
"""

TABLE: dict[str, Translation] = {}

_SYMBOLS = {"SymBool": True, "SymInt": 1, "SymFloat": 1.0}
"""A number of the kind of each of torch.compile's symbols."""


def translation(function: Translation) -> Translation:
    """A decorator. The function's name, less its underscore, is NumPy's."""
    TABLE[function.__name__.removeprefix("_")] = function
    return function


def without_oracle(function: Callable[..., Any]) -> Translation:
    return lambda ask, *given, **options: function(*given, **options)


def converted(operands: Sequence[Any], dtype: str) -> list[Any]:
    """The arrays among the operands in `dtype`, and the numbers as they are."""
    return [x.to(dtype) if type(x) is Value else x for x in operands]


def numpy_dtype(name: str) -> Any:
    if name.startswith(("bfloat", "float8")):
        import ml_dtypes

        return np.dtype(getattr(ml_dtypes, name))
    return np.dtype(name)


def sample(value: Any) -> Any:
    """One element that promotes as `value` does."""
    if type(value) is Value:
        return np.ones(1, numpy_dtype(value.dtype))
    value = value.peek() if type(value) is Number else value
    return _SYMBOLS.get(type(value).__name__, value)


def ask_numpy(name: str, *operands: Any, **options: Any) -> str:
    # NumPy 1 promotes by the values of scalars, which a graph does not have.
    if np.__version__.startswith("1."):
        raise RuntimeError(f"{name} needs NumPy 2 in a fused function, got {np.__version__}")
    if not options and all(type(x) in (Value, float) for x in operands):
        return _ask_of_dtypes(name, *[x.dtype if type(x) is Value else None for x in operands])
    with np.errstate(all="ignore"):
        return dtype_name(getattr(np, name)(*trees.map_leaves(sample, operands), **options).dtype)


@functools.lru_cache(maxsize=1024)
def _ask_of_dtypes(name: str, *dtypes: str | None) -> str:
    """Most calls have only arrays and floats, for which None stands, and no value then counts."""
    samples = [1.0 if dtype is None else np.ones(1, numpy_dtype(dtype)) for dtype in dtypes]
    with np.errstate(all="ignore"):
        return dtype_name(getattr(np, name)(*samples).dtype)


def ask_jax(name: str, *operands: Any, **options: Any) -> str:
    import jax

    samples = trees.map_leaves(sample, operands)
    return dtype_name(jax.eval_shape(lambda: getattr(jax.numpy, name)(*samples, **options)).dtype)
