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

from tilery._torch import graphs, library
from tilery._trace import recording, trees
from tilery._trace.fused import Fused
from tilery._trace.operators import fused_operator
from tilery._trace.settings import Launcher, settings_named


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def call_operator(name: str, *arguments: object) -> Any:
    return fused_operator(name).call((arguments, {}), None)


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def call_planned_operator(handle: str, name: str, *arguments: object) -> Any:
    settings_named(handle).check(*arguments)
    return fused_operator(name).call((arguments, {}), None, _launcher(handle))


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _check(handle: str, names: Sequence[str], *arrays: object) -> None:
    settings_named(handle).check(names, *arrays)


def _launcher(handle: str) -> Launcher | None:
    """For a call that has been checked already."""
    if not handle:
        return None
    settings = settings_named(handle)
    return Launcher(settings.launch, lambda *_: None, settings)


def _fuse_graph(name: str, handle: str, graph: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        # Where Dynamo cannot trace the function it breaks its graph, and passes the function on.
        if not isinstance(graph, torch.fx.GraphModule):
            return Fused(graph, name).call((arguments, {}), None, _launcher(handle))
        given = graphs.arguments_for(graph, arguments)
        return Fused(graphs.function_of(graph), name).call(
            (tuple(given), {}), None, _launcher(handle)
        )

    return call


def call_fused(
    name: str,
    function: Callable[..., Any],
    arguments: Sequence[object],
    options: Mapping[str, object],
    out: object,
    handle: str = "",
) -> Any:
    fuse = functools.partial(_fuse_graph, name, handle)
    results = dynamo_bypassing_wrapper(
        fuse, lambda given, named: function(*given, **named), arguments, options
    )
    # To Dynamo a NumPy call gives an ndarray, even of tensors.
    if any(isinstance(x, torch.Tensor) for x in _pytree.tree_leaves((arguments, options))):
        results = _pytree.tree_map(_as_tensor, results)
    return deliver(results, out)


def _as_tensor(value: object) -> object:
    return torch.from_numpy(value) if isinstance(value, np.ndarray) else value


def call_planned(
    fused: Fused,
    handle: str,
    arguments: tuple[object, ...],
    options: dict[str, object],
    out: object,
) -> Any:
    # The graph that Dynamo makes of the function has lost the arguments' names.
    names = recording.leaf_names(fused.parameters, arguments, options)
    pairs = zip(names, trees.leaves_of((arguments, options)), strict=True)
    arrays = {name: x for name, x in pairs if isinstance(x, torch.Tensor)}
    _check(handle, tuple(arrays), *arrays.values())
    with torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
        return call_fused(fused.name, fused.function, arguments, options, out, handle)


def deliver(result: Any, out: object) -> Any:
    if out is None:
        return result
    results = [leaf for leaf in trees.leaves_of(result) if torch.is_tensor(leaf)]
    filled = iter(library.copy_into(trees.outs_for(result, out, torch.is_tensor), results))
    return trees.map_leaves(lambda leaf: next(filled) if torch.is_tensor(leaf) else leaf, result)
