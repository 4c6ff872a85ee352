"""Turns the graph that Dynamo makes of a fused function back into what the function did."""

import inspect
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch._dynamo import utils

from tilery._trace import trees
from tilery._trace.number import Traced


class _Float(NamedTuple):
    value: object

    def item(self) -> object:
        return self.value


def _fixed(value: Any) -> Any:
    kinds = {torch.SymInt: int, torch.SymFloat: float, torch.SymBool: bool}
    return kinds[type(value)](value) if type(value) in kinds else value


class _Replay(torch.fx.Interpreter):
    """Dynamo has put its own imitation of NumPy in place of each NumPy call."""

    def call_function(self, target: Any, args: Any, kwargs: Any) -> Any:
        if isinstance(target, utils.numpy_to_tensor_wrapper):
            numpy, name = sys.modules["numpy"], target.f.__name__
            is_linalg = (inspect.getmodule(target.f) or numpy).__name__.endswith("linalg")
            target = getattr(numpy.linalg if is_linalg else numpy, name)
            # NumPy can do nothing with a symbol, so in `np.sqrt(x.shape[-1])` it is fixed.
            if not any(isinstance(x, Traced) for x in trees.leaves_of((args, dict(kwargs)))):
                args = trees.map_leaves(_fixed, args)
        elif isinstance(target, utils.numpy_method_wrapper):
            target, args = getattr(args[0], target.method), args[1:]
        elif isinstance(target, utils.numpy_operator_wrapper):
            target = target.op
        elif target is utils.numpy_attr_wrapper:
            target = getattr
        return target(*args, **kwargs)


def function_of(graph: torch.fx.GraphModule) -> Callable[..., Any]:
    # The interpreter holds the last values, so it must be gone when the function returns.
    return lambda *arguments: _Replay(graph).run(*arguments, enable_io_processing=False)


def arguments_for(graph: torch.fx.GraphModule, given: tuple[Any, ...]) -> list[object]:
    """Dynamo passes a float that may change as a tensor, which the graph only reads back."""
    pairs = zip(given, graph.graph.find_nodes(op="placeholder"), strict=True)
    return [
        _Float(x.item()) if node.users and all(use.target == "item" for use in node.users) else x
        for x, node in pairs
    ]
