"""Splits a graph in which only a few operators have dynamic sizes, as in a step of decoding.

A new set of sizes is planned anew, and in `generate` every token brings one. Once the graph is
split, only the segments that have those sizes are planned again, and equal layers share them.
"""

import collections
import functools
import operator
from collections.abc import Callable
from typing import Any

import torch
from torch._ops import OpOverload
from torch.fx import Graph, GraphModule, Node

from tilery._torch import symbolic
from tilery._torch.backend.recorder import place_of
from tilery._torch.backend.schedule import GraphCall, Register, Schedule

Compiled = Callable[[list[Any]], list[Any]]


def split(
    module: GraphModule, compile_segment: Callable[[GraphModule], Compiled]
) -> Compiled | None:
    """Gives None if the graph is better left whole."""
    inputs = module.graph.find_nodes(op="placeholder")
    *nodes, output = list(module.graph.nodes)[len(inputs) :]
    kernels = [x for x in nodes if isinstance(x.target, OpOverload) and not x.target.is_view]
    if not 0 < sum(map(_varies, kernels)) < len(kernels) / 2 or not all(map(_may_move, nodes)):
        return None
    schedule = Schedule(len(inputs))
    registers = {node: position for position, node in enumerate(inputs)}
    compiled: dict[str, Compiled] = {}
    for segment in _segments(nodes):
        own = set(segment)
        reads = [
            *dict.fromkeys(x for node in segment for x in node.all_input_nodes if x not in own)
        ]
        results = [node for node in segment if not own.issuperset(node.users)]
        graph = _extract(segment, reads, results)
        if (key := _outline(graph)) not in compiled:
            compiled[key] = compile_segment(GraphModule(module, graph))
        first = schedule.add(GraphCall(compiled[key], [registers[x] for x in reads]), len(results))
        registers |= {node: position for position, node in enumerate(results, first)}
    schedule.finish([Register(registers[x]) if isinstance(x, Node) else x for x in output.args[0]])

    run = functools.partial(Schedule.run, schedule)
    run._boxed_call = True  # type: ignore[attr-defined]
    return run


def _varies(node: Node) -> bool:
    if node.target is operator.getitem:
        return _varies(node.all_input_nodes[0])
    values = (x.meta.get("val") for x in (node, *node.all_input_nodes))
    return any(
        symbolic.is_symbolic(x) or getattr(x, "_has_symbolic_sizes_strides", False) for x in values
    )


def _may_move(node: Node) -> bool:
    op = node.target
    if not isinstance(op, OpOverload):
        return not isinstance(op, torch._ops.HigherOrderOperator) and not node.is_impure()
    is_fixed = torch.Tag.data_dependent_output in op.tags
    is_pure = op.namespace in ("aten", "prims", "tilery") and not op._schema.is_mutable
    return is_pure and not is_fixed and not node.meta.get("unbacked_bindings")


def _segments(nodes: list[Node]) -> list[list[Node]]:
    """Segments that vary and segments that do not take turns. Each node goes as late as it can, so
    that a view of a weight lies with its product. They are numbered from the end.
    """
    numbers: dict[Node, int] = {}
    for node in reversed(nodes):
        least = max((numbers.get(user, 0) for user in node.users), default=0)
        is_constant = not node.all_input_nodes
        numbers[node] = least if is_constant else least + (least + _varies(node)) % 2
    segments = collections.defaultdict(list)
    for node in nodes:
        if node.target is operator.getitem:
            numbers[node] = numbers[node.all_input_nodes[0]]
        segments[numbers[node]].append(node)
    return [segments[number] for number in sorted(segments, reverse=True)]


def _extract(segment: list[Node], reads: list[Node], results: list[Node]) -> Graph:
    graph, copies = Graph(), dict[Node, Node]()
    for node in reads:
        copies[node] = graph.placeholder(f"input_{len(copies)}")
        copies[node].meta["val"] = node.meta.get("val")
    for node in segment:
        copies[node] = graph.node_copy(node, copies.__getitem__)
    graph.output([copies[node] for node in results])
    return graph


def _outline(graph: Graph) -> str:
    """It is the same for graphs that differ only in their names and symbols."""
    places = {node: f"%{position}" for position, node in enumerate(graph.nodes)}
    lines = []
    for node in graph.nodes:
        x = node.meta.get("val")
        kind = None
        if isinstance(x, torch.Tensor):
            sizes = [None if symbolic.is_symbolic(n) else n for n in (*x.shape, *x.stride())]
            kind = sizes, x.dtype, x.device
        given = torch.fx.node.map_arg((node.args, node.kwargs), places.__getitem__)
        lines.append(repr((node.target, given, kind, place_of(node))))
    return "\n".join(lines)
