"""Makes a joint graph's max pools save a byte for each window, in place of x and int64 indices."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import Graph, Node

from tilery._graph import ops
from tilery._graph.graph import ROWS
from tilery._torch.aten.table import TABLE

aten = torch.ops.aten

_MOST_TAPS = 256
_GEOMETRY = "int[] kernel_size, int[] stride, int[] padding, int[] dilation, bool ceil_mode"


def _empty_results(x: torch.Tensor, *geometry: Any) -> tuple[torch.Tensor, torch.Tensor]:
    y = aten.max_pool2d_with_indices(torch.empty_like(x, device="meta"), *geometry)[0]
    values = torch.empty_like(y, device=x.device)
    return values, torch.empty_like(values, dtype=torch.uint8)


def _empty_gradient(g: torch.Tensor, _: Any, shape: Any, strides: Any, *__: Any) -> torch.Tensor:
    return g.new_empty_strided(shape, strides)


@torch.library.custom_op(
    "tilery::max_pool", mutates_args=(), schema=f"(Tensor x, {_GEOMETRY}) -> (Tensor, Tensor)"
)
def _max_pool(x: torch.Tensor, *geometry: Any) -> Any:
    return ROWS["_max_pool_with_taps"].try_call(_empty_results(x, *geometry), x, *geometry, 2)


@torch.library.custom_op(
    "tilery::max_pool_backward",
    mutates_args=(),
    schema=f"(Tensor g, Tensor taps, int[] shape, int[] strides, {_GEOMETRY}) -> Tensor",
)
def _backward(g: torch.Tensor, taps: torch.Tensor, shape: Any, strides: Any, *geometry: Any) -> Any:
    out, x = _empty_gradient(g, taps, shape, strides), g.new_zeros(()).expand(shape)
    return ROWS["_max_pool_backward"].try_call(out, x, *geometry, g, taps, 2)


_max_pool.register_fake(_empty_results)
_backward.register_fake(_empty_gradient)
TABLE["tilery::max_pool"] = lambda out, *given: ops._max_pool_with_taps(*given, 2).results()
TABLE["tilery::max_pool_backward"] = lambda out, g, taps, _, __, *geometry: ops._max_pool_backward(
    out.full(0), *geometry, g, taps, 2
)


def _pair(sizes: Sequence[int]) -> list[int]:
    return [*sizes, *sizes][:2]


def save_taps(graph: Graph, writer: Callable[[Node], Callable[..., Node]]) -> None:
    """`writer` gives a function that adds a call before a node."""
    target = aten.max_pool2d_with_indices_backward.default
    for node in graph.find_nodes(op="call_function", target=target):
        arguments: Any = node.args
        g, _, *geometry, indices = arguments
        result = node.meta["val"]
        layout = [*result.shape], [*result.stride()]
        if not (
            indices.args
            and (pool := indices.args[0]).target is aten.max_pool2d_with_indices.default
            and len(indices.users) == 1
            and all(type(n) is int for sizes in (*layout, *geometry[:-1]) for n in sizes)
            and math.prod(_pair(geometry[0])) <= _MOST_TAPS
            and result.dtype.is_floating_point
        ):
            continue
        both = writer(pool)(torch.ops.tilery.max_pool.default, pool.args[0], *geometry)
        pool.replace_all_uses_with(both)
        graph.erase_node(pool)
        indices.meta = indices.meta | {"val": both.meta["val"][1]}
        indices.meta.pop("tensor_meta", None)
        backward = torch.ops.tilery.max_pool_backward.default
        node.replace_all_uses_with(writer(node)(backward, g, indices, *layout, *geometry))
        graph.erase_node(node)
