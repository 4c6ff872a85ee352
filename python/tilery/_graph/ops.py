"""tilery's operators as functions of Values: `ops.sum(x, 0, keepdims=True)` adds a node."""

import ast
from collections.abc import Callable
from typing import Any

from tilery._graph.builder import Value
from tilery._graph.graph import PARAMETERS


def __getattr__(name: str) -> Callable[..., Value]:
    if name not in PARAMETERS:
        raise AttributeError(f"there is no operator called {name}")
    defaults = {each.name: ast.literal_eval(each.default or "None") for each in PARAMETERS[name]}

    def call(*arguments: Any, **options: Any) -> Value:
        given = defaults | dict(zip(defaults, arguments, strict=False)) | options
        candidates = arguments[0] if isinstance(arguments[0], list | tuple) else arguments
        builder = next((x.builder for x in candidates if type(x) is Value), None)
        if builder is None:
            raise TypeError(f"{name}: at least one operand must be an array")
        return builder.apply(name, *given.values())

    call.__name__ = name
    globals()[name] = call
    return call
