"""A call as text, so that compiled graphs can be cached on disk and exported.

Its symbolic sizes travel beside it. Nodes are no stable format, so the text names its release.
"""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from tilery._graph.graph import Graph, shared_graph
from tilery._torch import distributed, symbolic
from tilery._versions import RELEASE


class Call(NamedTuple):
    graph: Graph
    shapes: Sequence[symbolic.Shape]
    """Of the arrays that it was recorded on, if a node holds a shape. A shard's differ."""
    kinds: Sequence[str]
    """Of the numbers. DTensor's cache would take 1 and 1.0 for the same call."""
    handle: str
    """Of a plan's settings, or empty."""


def encode(graph: Graph, arguments: Sequence[Any], handle: str) -> tuple[str, list[Any]]:
    sizes: list[Any] = []

    def place(size: object) -> object:
        sizes.append(size)
        return {"size": len(sizes) - 1}

    holds_shapes = any(node[0] in distributed.SHAPED_NODES for node in graph.nodes)
    shapes = [tuple(arguments[n].shape) for n in graph.arrays if holds_shapes]
    kinds = [type(arguments[n]).__name__ for n in graph.numbers]
    fields = [
        [graph.name, graph.names, graph.numbers, graph.nodes, graph.results],
        shapes,
        kinds,
        handle,
    ]
    return json.dumps([RELEASE, *fields], default=place, separators=(",", ":")), sizes


def decode(text: str, sizes: Sequence[Any]) -> Call:
    def frozen(value: Any) -> Any:
        return tuple(map(frozen, value)) if isinstance(value, list) else value

    release, fields, *rest = frozen(json.loads(text, object_hook=lambda at: sizes[at["size"]]))
    if release != RELEASE:
        raise RuntimeError(
            f"this graph was made with tilery {release}, and this is {RELEASE}; make it again"
        )
    make = Graph if any(map(symbolic.is_symbolic, sizes)) else shared_graph
    return Call(make(*fields), *rest)
