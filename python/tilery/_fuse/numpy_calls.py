"""Finds the translation of a NumPy function that is called on a stand-in."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tilery._fuse import purity, trees
from tilery._fuse.calls import Function, translate
from tilery._fuse.numpy_math import MATH, without_oracle
from tilery._fuse.numpy_matrix import MATRIX
from tilery._fuse.numpy_oracle import Oracle, ask_numpy
from tilery._fuse.numpy_views import VIEWS
from tilery._fuse.trace import Trace
from tilery._fuse.tracer import unsupported

TABLE = MATH | MATRIX | {name: without_oracle(name, view) for name, view in VIEWS.items()}

_FUNCTIONS = {
    found: translation
    for name, translation in TABLE.items()
    if (found := getattr(np.linalg if name == "norm" else np, name, None))
}
purity.COMPUTING.update(map(id, [*_FUNCTIONS, np.finfo, np.iinfo]))


def call(
    trace: Trace,
    ask: Oracle,
    label: str,
    translation: Function,
    arguments: Sequence[Any],
    options: Mapping[str, Any],
) -> Any:
    # NumPy 1 promotes by the values of scalars, which a recording does not have.
    if np.__version__.startswith("1."):
        raise RuntimeError(f"{label} needs NumPy 2 in a fused function, got {np.__version__}")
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
