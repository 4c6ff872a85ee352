"""How a graph shards: one rule for them all, found by following an axis through the nodes.

An input's sharded axis stays sharded if no node mixes elements along it. Each process then runs the
graph on its own shard.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

from tilery._graph.graph import ROWS, Graph, Node, ValueType
from tilery._torch import symbolic
from tilery._torch.symbolic import Shape

SHAPED_NODES = ("reshape", "broadcast_to")
"""Those that hold their result's shape."""


def _carried(node: Node, operand: int, x: Shape, y: Shape, parts: int) -> dict[int, int]:
    """The axes of an operand `x` along which nothing is mixed, and where each goes in `y`."""
    (name, _, attributes), rank = node, len(x)
    aligned = {a: a + len(y) - rank for a in range(rank) if rank <= len(y)}
    aligned = {a: b for a, b in aligned.items() if x[a] == y[b]}
    if symbolic.is_reduction(name):
        kept = [a for a in range(rank) if a not in symbolic.reduced_axes(node, rank)]
        return {a: a if attributes[1] else place for place, a in enumerate(kept)}
    match name:
        case "permute":
            return {a: place for place, a in enumerate(attributes)}
        case "reshape":
            # An axis survives as the leading part of another, if the shards stay whole.
            ends = [
                {math.prod(s[:a]): a for a in range(len(s)) if s[a] % parts == 0} for s in (x, y)
            ]
            return {a: ends[1][before] for before, a in ends[0].items() if before in ends[1]}
        case "cross_entropy":
            return {a: a for a in range(len(y))}
        case "take":
            return {}
        case "layer_norm" | "rms_norm":
            return {} if operand > 0 else aligned
        case "slice" | "positions":
            along = attributes[0]
        case "concat" | "softmax" | "log_softmax" | "cumsum" | "cumprod":
            along = attributes[-1]
        case _ if name not in ROWS or name == "copy" or ROWS[name].family == "pointwise":
            return aligned
        case _:
            return {}
    return {a: b for a, b in aligned.items() if a != along % rank}


def _sharded_axes(
    graph: Graph, shapes: Sequence[Shape], start: tuple[int, int], parts: int
) -> dict[int, int] | None:
    """The axis that each value is sharded on, given one value's, if all nodes allow it."""
    links: dict[tuple[int, int], list[tuple[int, int]]] = {}
    mixed: set[tuple[int, int]] = set()
    for value, node in enumerate(graph.nodes):
        operands, y = [x for x in node[1] if x is not None], shapes[value]
        normalized = 0
        if node[0] in ("layer_norm", "rms_norm"):
            normalized = max(1, *(len(shapes[operand]) for operand in operands[1:]))
        made = set(range(len(y)))
        for position, operand in enumerate(operands):
            carried = _carried(node, position, shapes[operand], y, parts)
            for axis in range(len(shapes[operand])):
                if axis not in carried or axis >= len(shapes[operand]) - normalized:
                    mixed.add((operand, axis))
                    continue
                links.setdefault((operand, axis), []).append((value, carried[axis]))
                links.setdefault((value, carried[axis]), []).append((operand, axis))
                made.discard(carried[axis])
        if operands and node[0] != "broadcast_to":
            mixed.update((value, axis) for axis in made)

    axes: dict[int, int] = {}
    pending = [start]
    while pending:
        value, axis = place = pending.pop()
        if place in mixed or axes.get(value, axis) != axis or shapes[value][axis] % parts != 0:
            return None
        if value not in axes:
            axes[value] = axis
            pending += links.get(place, [])
    # A whole result would have its gradient counted once by each process.
    return axes if all(result in axes for result in graph.results) else None


def shard(
    graph: Graph, shapes: list[Shape], start: tuple[int, int], parts: int
) -> dict[int, int] | None:
    """As `_sharded_axes`. If there are any, `shapes` become those of one shard."""
    axes = _sharded_axes(graph, shapes, start, parts)
    for value, axis in (axes or {}).items():
        shapes[value] = tuple(n // parts if a == axis else n for a, n in enumerate(shapes[value]))
    return axes


def for_shards(
    graph: Graph, whole: Sequence[Shape], arrays: Sequence[Any], numbers: Sequence[Any]
) -> Graph:
    """What to run on `arrays`, which may be shards of those that the graph was recorded on."""
    if all(shape == tuple(x.shape) for shape, x in zip(whole, arrays, strict=False)):
        return graph
    types = [ValueType(shape, x.dtype) for shape, x in zip(whole, arrays, strict=True)]
    shapes = [kind.shape for kind in symbolic.value_types(graph, graph.arguments(types, numbers))]
    for value, x in zip(graph.arrays, arrays, strict=True):
        for axis, extent in enumerate(x.shape[: len(shapes[value])]):
            if 0 < extent < shapes[value][axis]:
                shard(graph, shapes, (value, axis), shapes[value][axis] // extent)
        if shapes[value] != tuple(x.shape):
            return graph
    nodes = tuple(
        (*node[:2], shapes[value]) if node[0] in SHAPED_NODES else node
        for value, node in enumerate(graph.nodes)
    )
    return dataclasses.replace(graph, nodes=nodes)
