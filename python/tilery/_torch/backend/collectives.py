"""Lets collectives overlap the kernels that do not need them, as they do in eager PyTorch.

There a collective's result is awaited at its first use. Tracing puts the wait right after it.
"""

import torch
from torch.fx import Node


def postpone_waits(graph: torch.fx.Graph) -> None:
    """Moves each wait, with the views of its result, to just before the first kernel that reads
    it. None passes an operator that has effects, such as a write to the collective's input.
    """
    pending: list[Node] = []
    for node in list(graph.nodes):
        is_view = getattr(node.target, "is_view", False)
        reads = not {*pending}.isdisjoint(node.all_input_nodes)
        if _is_wait(node) or (reads and is_view):
            pending.append(node)
        elif node.op == "output" or (pending and _has_effects(node)):
            _place(pending, [*pending], node)
        elif reads:
            _place(pending, node.all_input_nodes, node)


def _is_wait(node: Node) -> bool:
    return str(node.target) == "_c10d_functional.wait_tensor.default"


def _has_effects(node: Node) -> bool:
    op = node.target
    if isinstance(op, torch._ops.OpOverload):
        return bool(op._schema.is_mutable)
    return isinstance(op, torch._ops.HigherOrderOperator)


def _place(pending: list[Node], needed: list[Node], before: Node) -> None:
    for node in needed:
        if node in pending:
            pending.remove(node)
            _place(pending, node.all_input_nodes, before)
            before.prepend(node)
