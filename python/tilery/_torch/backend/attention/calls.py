"""Replaces a call of scaled_dot_product_attention, and sees through repeated heads."""

from typing import Any

import torch
from torch.fx import Node

from tilery._torch.backend.attention.nodes import (
    call_instead,
    example,
    is_plain,
    name_of,
    only_reads,
)
from tilery._torch.backend.attention.operators import attend

LARGEST_HEAD = 256
_RESHAPES = ("contiguous", "reshape", "view", "flatten")
_DEFAULTS = {"attn_mask": None, "dropout_p": 0.0, "is_causal": False, "scale": None}
_PARAMETERS = ("query", "key", "value", *_DEFAULTS)


def fits(node: Node, operands: list[Node]) -> bool:
    """Whether the kernels can give the node's result from those queries, keys and values."""
    result, q, k, v = tensors = [example(x) for x in (node, *operands)]
    return (
        all(is_plain(x) and x.ndim == 4 and x.is_floating_point() for x in tensors)
        and result.dtype.itemsize > 1
        and bool(q.shape[0] == k.shape[0] and k.shape[:3] == v.shape[:3])
        and bool(q.shape[1] % k.shape[1] == 0 and max(k.shape[3], v.shape[3]) <= LARGEST_HEAD)
    )


def _unrepeated(node: Node, reader: Node) -> Node | None:
    """The keys or values whose heads `node` repeats for `reader` alone, with or without an axis of
    extent 1 after their heads.
    """
    if node.op != "call_method" or list(node.users) != [reader]:
        return None
    source: Any = node.args[0]
    batch, heads, *rest = shape = example(node).shape
    if node.target == "contiguous":
        return _unrepeated(source, node) if only_reads(node, reader) else None
    if node.target == "repeat_interleave":
        count = node.args[1] if len(node.args) > 1 else node.kwargs.get("repeats")
        is_repeat = type(count) is int and example(source).shape == (batch, heads // count, *rest)
    elif node.target in ("reshape", "view", "flatten") and name_of(source) == "expand":
        wide, source = example(source).shape, source.args[0]
        is_repeat = len(wide) == 5 and shape == (wide[0], wide[1] * wide[2], *wide[3:])
        is_repeat = is_repeat and example(source).shape == (*wide[:2], 1, *wide[3:])
    else:
        return None
    return source if is_repeat and only_reads(node, reader) else None


def _order_of(node: Node) -> tuple[int, ...]:
    """That of eager's result in memory, unless it is only ever copied with its heads side by side
    for a linear layer. It may then lie so at once, and the backward pass saves it only once.
    """
    chain = [node]
    while len(chain[-1].users) == 1 and (len(chain) < 3 or name_of(chain[-1]) in _RESHAPES):
        chain += chain[-1].users
    names = [name_of(each) for each in chain]
    is_joined = names[1:3] == ["transpose", "contiguous"] and chain[1].args[1:] == (1, 2)
    is_read = chain[-1].target is torch.nn.functional.linear
    return (0, 2, 1, 3) if is_joined and is_read else example(node).dim_order()


def attend_instead(node: Node, function: Any, operands: list[Node], options: list[Any]) -> None:
    """`function` takes the operands, which `node` must read, and the options, as `attend` does."""
    sources: list[Any] = [_unrepeated(x, node) for x in operands[1:]]
    if all(sources) and len({int(example(x).shape[1]) for x in sources}) == 1:
        with node.graph.inserting_before(node):
            operands[1:] = (
                x if example(x).ndim == 4 else node.graph.call_method("squeeze", (x, 2))
                for x in sources
            )
    result = example(node)
    call_instead(node, function, (*operands, result.dtype, _order_of(node), *options))


def replace(node: Node) -> bool:
    if node.target is not torch.nn.functional.scaled_dot_product_attention:
        return False
    given: Any = _DEFAULTS | dict(zip(_PARAMETERS, node.args, strict=False)) | dict(node.kwargs)
    operands, options = (
        [given[name] for name in _PARAMETERS[:3]],
        [given[name] for name in _DEFAULTS],
    )
    mask, *numbers = map(example, options)
    takes_mask = mask is None or (is_plain(mask) and mask.ndim <= 4 and given["is_causal"] is False)
    if not (takes_mask and fits(node, operands)) or any(map(torch.is_tensor, numbers)):
        return False
    attend_instead(node, attend, operands, options)
    return True
