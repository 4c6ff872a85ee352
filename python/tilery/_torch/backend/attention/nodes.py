"""Reads and edits the nodes of a graph of Dynamo's."""

import re
from collections.abc import Callable, Collection, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch._subclasses.fake_tensor import FakeTensor
from torch.fx import Node

_UPDATES = re.compile(
    r"[a-z]\w*_|i(add|sub|mul|\w+div|mod|pow|and|or|xor|.shift|matmul)|__i\w+|\w*(set|del)item\w*"
)


def example(node: Any) -> Any:
    return node.meta.get("example_value") if isinstance(node, Node) else node


def name_of(node: Any) -> str:
    """Of the method, or of the function of torch's or Python's, that it calls."""
    if not isinstance(node, Node) or node.op not in ("call_method", "call_function"):
        return ""
    if isinstance(node.target, str):
        return node.target
    owner = getattr(node.target, "__module__", None) or ""
    is_known = owner in ("_operator", "torch", "torch.nn.functional")
    return getattr(node.target, "__name__", "") if is_known else ""


def is_plain(x: Any) -> bool:
    return (
        type(x) is FakeTensor
        and x.layout is torch.strided
        and x.device.type in ("cpu", "cuda")
        and bool(x.numel() > 0)
    )


def only_reads(first: Node, last: Node, apart_from: Collection[Node] = ()) -> bool:
    """Whether no node between the two can write to a tensor."""
    while (first := first.next) is not last:
        name = name_of(first)
        # Many of torch.nn.functional's have a flag that makes them work in place.
        may_write = (
            _UPDATES.fullmatch(name)
            or "out" in first.kwargs
            or getattr(F, name, None) is first.target
        )
        if (not name or may_write) and first.target is not getattr and first not in apart_from:
            return False
    return True


def call_instead(node: Node, function: Callable[..., Any], arguments: Sequence[Any]) -> None:
    with node.graph.inserting_before(node):
        made = node.graph.call_function(function, tuple(arguments))
    made.meta = node.meta
    node.replace_all_uses_with(made)
    node.graph.erase_node(node)
