"""Finds the translation of a NumPy function that is called on a tracer."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tilery._trace import trees
from tilery._trace.numpy import floats, math, matrix, ordering, reductions, tracer, views  # noqa: F401  They fill the table.
from tilery._trace.numpy.oracle import TABLE, ask_numpy
from tilery._trace.trace import Trace
from tilery._trace.tracer import OPERATORS, Tracer

tracer.add_methods()

TRACES = {"numpy": tracer.NumpyTrace, "cupy": tracer.ArrayTrace, "jax": tracer.JaxTrace}

_OWNERS = {"norm": np.linalg, "sliding_window_view": np.lib.stride_tricks}
_FUNCTIONS = {
    found: functools.partial(translation, ask_numpy)
    for name, translation in TABLE.items()
    if (found := getattr(_OWNERS.get(name, np), name, None))
}
_PURE = {*map(id, _FUNCTIONS), id(np.finfo), id(np.iinfo)}
_SPECIAL_METHODS = {tracer.UFUNCS.get(name, name): method for method, name in OPERATORS.items()}


def is_pure(function: object) -> bool:
    return id(function) in _PURE


def call(trace: Trace, function: Any, arguments: Sequence[Any], options: Mapping[str, Any]) -> Any:
    targets = trees.leaves_of(options.get("out"))
    if function not in _FUNCTIONS or len(targets) != 1:
        return trace.fall_back(function, arguments, options, f"numpy.{function.__name__}")
    return trace.translate(function, _FUNCTIONS[function], arguments, options, targets[0])


def call_ufunc(
    x: Tracer, ufunc: Any, method: str, operands: Sequence[Any], options: Mapping[str, Any]
) -> Any:
    if method != "__call__":
        label = f"numpy.{ufunc.__name__}.{method}"
        return x._trace.fall_back(getattr(ufunc, method), operands, options, label)
    # In `np.sqrt(2) * x`, NumPy leaves a real tensor to its own library, but sends a tracer here.
    # A comparison has by then made an array of the scalar.
    special, first = _SPECIAL_METHODS.get(ufunc.__name__), operands[0]
    if special and not options and type(first).__module__ == "numpy" and first.ndim == 0:
        return x._operate(special, first[()], *operands[1:])
    return call(x._trace, ufunc, operands, options)
