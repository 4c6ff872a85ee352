"""Where a backward pass is cut into launches, between which saved tensors are freed."""

import itertools
import re
from collections.abc import Sequence
from typing import Any

import torch
from torch.fx import Node

# A launch frees about one of this many parts of what was saved.
_PARTS = 8
# Freeing less than this is not worth a cut, which costs a call and some fusion.
_LEAST_FREED_BYTES = 32 << 20
# The operands of these are stored anyway, so the least fusion is lost before one.
_HEAVY = re.compile(r"aten\.(mm|bmm|addmm|convolution_backward)\.")


def cuts_in(nodes: Sequence[Node], inputs: Sequence[Any]) -> set[Node]:
    """The nodes that begin a new launch. Once enough can be freed, the cut falls where the fewest
    bytes are handed on, which is between two layers.
    """
    owners: dict[Node, Node] = {}
    last_reads: dict[Node, int] = {}
    for position, node in enumerate(nodes):
        is_view = getattr(node.target, "is_view", False)
        owners[node] = owners[node.all_input_nodes[0]] if is_view else node
        last_reads |= {owners[x]: position for x in (node, *node.all_input_nodes)}

    # Each list has the changes that come after each node.
    freeing, handing = [0] * len(nodes), [0] * len(nodes)
    for position, node in enumerate(nodes):
        end = last_reads.get(node, len(nodes) - 1)
        if end == len(nodes) - 1 or node.name.startswith("primals"):
            continue
        if position < len(inputs):
            freeing[end] += _bytes_of(inputs[position])
        else:
            handing[position] += (size := _bytes_of(node.meta.get("val")))
            handing[end] -= size
    freed, handed = ([0, *itertools.accumulate(each)] for each in (freeing, handing))

    # Memory peaks in the first launches, before much is free, so those are shorter.
    most, done = max(freed[-1] // _PARTS, _LEAST_FREED_BYTES, 1), 0
    enough = max(most // _PARTS, _LEAST_FREED_BYTES, 1)
    places = [n for n, node in enumerate(nodes) if _HEAVY.match(str(node.target))]
    cuts = set()
    # A cut that hands on most of what it frees, such as the gradient of the logits, gains little.
    while places := [n for n in places if freed[n] - done >= max(enough, 2 * handed[n])]:
        near = [n for n in places if freed[n] - freed[places[0]] < enough]
        done = freed[best := min(near, key=handed.__getitem__)]
        cuts.add(nodes[best])
        enough = min(most, 2 * done)
    return cuts


def _bytes_of(value: object) -> int:
    if not isinstance(value, torch.Tensor) or value.layout is not torch.strided:
        return 0
    count: Any = value.numel()
    return int(count if type(count) is int else count.node.hint or 0) * value.element_size()
