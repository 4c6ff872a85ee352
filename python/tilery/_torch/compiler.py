"""What torch.compile reads in place of an operator or a fused function.

Dynamo traces the user's function itself, so that it guards whatever the function reaches and turns
captured tensors into arguments. The graph that it makes is then fused as any function would be.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch._higher_order_ops.wrap import dynamo_bypassing_wrapper
from torch.utils import _pytree

from tilery._fuse import detour
from tilery._fuse.fused import Fused
from tilery._torch import graphs, library, route


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def call_operator(name: str, *arguments: object) -> Any:
    return detour.fused_operator(name).call(arguments, {}, None)


def _fuse_graph(name: str, graph: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        # Where Dynamo cannot trace the function it breaks its graph, and passes the function on.
        if not isinstance(graph, torch.fx.GraphModule):
            return Fused(graph, name).call(arguments, {}, None)
        given = graphs.arguments_for(graph, arguments)
        return Fused(graphs.function_of(graph), name).call(given, {}, None)

    return call


def call_fused(
    name: str,
    function: Callable[..., Any],
    arguments: Sequence[object],
    options: Mapping[str, object],
    out: object,
) -> Any:
    fuse = functools.partial(_fuse_graph, name)
    results = dynamo_bypassing_wrapper(
        fuse, lambda given, named: function(*given, **named), arguments, options
    )
    # To Dynamo a NumPy call gives an ndarray, even of tensors.
    if any(isinstance(x, torch.Tensor) for x in _pytree.tree_leaves((arguments, options))):
        results = _pytree.tree_map(_as_tensor, results)
    return deliver(results, out)


def _as_tensor(value: object) -> object:
    return torch.from_numpy(value) if isinstance(value, np.ndarray) else value


def call_planned(has_kernels: bool, call: Callable[..., Any], *arguments: object) -> Any:
    if has_kernels:
        raise RuntimeError(route.NO_KERNELS)
    with torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
        return call(*arguments)


def deliver(result: Any, out: object) -> Any:
    if out is None:
        return result
    results, structure = _pytree.tree_flatten(result)
    return _pytree.tree_unflatten(library.copy_into(_pytree.tree_leaves(out), results), structure)
