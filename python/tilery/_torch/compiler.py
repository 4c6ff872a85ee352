"""What torch.compile reads in place of an operator or a fused function.

Dynamo traces the user's function itself, so that it guards whatever the function reaches and turns
captured tensors into arguments. The graph that it makes is then fused as any function would be.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch._higher_order_ops.wrap import dynamo_bypassing_wrapper
from torch.utils import _pytree

from tilery._fuse import detour
from tilery._fuse.fused import Fused
from tilery._torch import library, route


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def call_operator(name: str, *arguments: object) -> Any:
    return detour.fused_operator(name).call(arguments, {}, None)


class _Float(NamedTuple):
    value: object

    def item(self) -> object:
        return self.value


def _fuse_graph(name: str, graph: torch.fx.GraphModule) -> Callable[..., Any]:
    fused = Fused(graph.forward)
    fused.name = name
    # Dynamo passes a float that may change as a tensor, which the graph only reads back.
    floats = [
        bool(node.users) and all(user.target == "item" for user in node.users)
        for node in graph.graph.find_nodes(op="placeholder")
    ]

    def call(*arguments: Any) -> Any:
        pairs = zip(arguments, floats, strict=True)
        return fused.call([_Float(x.item()) if is_float else x for x, is_float in pairs], {}, None)

    return call


def call_fused(
    name: str,
    function: Callable[..., Any],
    arguments: Sequence[object],
    options: Mapping[str, object],
    out: object,
) -> Any:
    fuse = functools.partial(_fuse_graph, name)
    return deliver(dynamo_bypassing_wrapper(fuse, lambda: function(*arguments, **options)), out)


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
