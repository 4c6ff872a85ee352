"""Makes a joint graph's dropouts functions of one seed, which is saved instead of their masks."""

import operator
from collections.abc import Callable
from typing import Any

import torch
from torch.fx import Graph, Node

from tilery._graph import ops
from tilery._graph.builder import COUNTERS_PER_DRAW, Value
from tilery._graph.graph import ROWS
from tilery._torch.aten.table import TABLE

aten = torch.ops.aten

# The seed is also that of the graph's other draws, whose offsets count up from 0.
_FIRST_OFFSET = 1 << 60


@torch.library.custom_op("tilery::seed", mutates_args=(), tags=[torch.Tag.nondeterministic_seeded])
def _seed(device: torch.device) -> torch.Tensor:
    return torch.randint(2**63 - 1, (), device=device)


@torch.library.custom_op("tilery::dropout", mutates_args=())
def _dropout(x: torch.Tensor, p: float, seed: torch.Tensor, offset: int) -> torch.Tensor:
    result: torch.Tensor = ROWS["dropout"].try_call(torch.empty_like(x), x, p, seed, offset)
    return result


_seed.register_fake(lambda device: torch.empty((), dtype=torch.int64, device=device))
_dropout.register_fake(lambda x, *_: torch.empty_like(x))
TABLE["tilery::seed"] = lambda out, _: Value(out.builder, out.builder.seed())
TABLE["tilery::dropout"] = lambda out, *arguments: ops.dropout(*arguments)


def redraw_dropout(graph: Graph, writer: Callable[[Node], Callable[..., Node]]) -> None:
    """`writer` gives a function that adds a call before a node."""
    seeds: dict[torch.device, Node] = {}
    for count, node in enumerate(
        graph.find_nodes(op="call_function", target=aten.native_dropout.default)
    ):
        x: Any
        x, p, trains = node.args
        parts = [[y for y in node.users if y.args[1:] == (n,)] for n in range(2)]
        backwards = [user for mask in parts[1] for user in mask.users]
        if not (
            trains is True
            and type(p) is float
            and all(y.target is operator.getitem for y in node.users)
            and all(y.target is aten.native_dropout_backward.default for y in backwards)
        ):
            continue
        device = x.meta["val"].device
        if device not in seeds:
            seeds[device] = writer(node)(torch.ops.tilery.seed.default, device)
            # A checkpoint may repeat all else, but must see the same seed.
            seeds[device].meta.pop("recompute", None)
        rest = p, seeds[device], _FIRST_OFFSET + count * COUNTERS_PER_DRAW
        for old, operand in (*((y, x) for y in parts[0]), *((y, y.args[0]) for y in backwards)):
            old.replace_all_uses_with(writer(old)(torch.ops.tilery.dropout.default, operand, *rest))
            graph.erase_node(old)
        for unused in (*parts[1], node):
            graph.erase_node(unused)
