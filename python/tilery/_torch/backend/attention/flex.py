"""Replaces FlexAttention, whose score and mask functions Dynamo has traced on single elements."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch.fx import GraphModule, Node

from tilery._torch.backend.attention.nodes import call_instead, example, is_plain
from tilery._trace import flex
from tilery._trace.fused import Fused


class _Indexed(NamedTuple):
    """A captured tensor, with the indices that it has had so far."""

    table: Any
    indices: tuple[Any, ...]


class _OnArrays(torch.fx.Interpreter):
    """Runs a function of elements on arrays. `table[h][k]` must then be one lookup."""

    def run_node(self, node: Node) -> Any:
        if node.target is not operator.getitem:
            return super().run_node(node)
        (table, index), _ = self.fetch_args_kwargs_from_env(node)
        table, indices = table if type(table) is _Indexed else (table, ())
        indices += index if type(index) is tuple else (index,)
        return _Indexed(table, indices) if example(node).ndim > 0 else table[indices]


def _is_elementwise(function: GraphModule) -> bool:
    """Whether whatever has more than one element is only looked up in."""
    for node in function.graph.nodes:
        if torch.is_tensor(x := example(node)) and x.ndim > 0:
            if not all(
                user.target is operator.getitem and user.args[0] is node for user in node.users
            ):
                return False
            if node.op != "placeholder" and node.target is not operator.getitem:
                return False
        elif node.op.startswith("call") and (
            node.target not in _ARITHMETIC and not _is_pointwise(node)
        ):
            return False
        if node.target is operator.getitem:
            index = node.args[1]
            if not all(
                isinstance(x, Node | int) for x in (index if type(index) is tuple else [index])
            ):
                return False
    return True


_ARITHMETIC = {operator.getitem, torch.tensor, torch.where, "to", "float", "new_ones", "new_zeros"}


def _is_pointwise(node: Node) -> bool:
    name = str(getattr(node.target, "__name__", node.target)).strip("_")
    packet = getattr(torch.ops.aten, name, None)
    is_tagged = packet is not None and any(
        torch.Tag.pointwise in getattr(packet, each).tags for each in packet.overloads()
    )
    return is_tagged or hasattr(operator, f"__{name}__")


def _attend(
    q: Any,
    k: Any,
    v: Any,
    functions: Sequence[GraphModule],
    captured: Sequence[Any],
    scale: float,
    order: Sequence[int],
) -> Any:
    def on_arrays(function: GraphModule, tensors: Sequence[Any]) -> Callable[..., Any]:
        return lambda *given: _OnArrays(function).run(*given, *tensors, enable_io_processing=False)

    def flex_attention(q: Any, k: Any, v: Any, captured: Sequence[Any]) -> Any:
        k, v = (x.expand(len(q), -1, -1, -1) for x in (k, v))
        score_mod, mask_mod = map(on_arrays, functions, captured)
        result, lse = flex.attend(q, k, v, score_mod, mask_mod, {"scale": scale})
        return result.permute(order).contiguous(), (lse / math.log(2)).float()

    result, lse = Fused(flex_attention).call(((q, k, v, captured), {}), None)
    return result.permute([order.index(axis) for axis in range(4)]), lse, None


def replace(node: Node) -> bool:
    if node.target is not torch.ops.higher_order.flex_attention or node.kwargs:
        return False
    given: Any = node.args
    q, k, v, score, blocks, scale, options, *captured = given
    functions = score, blocks[-1]
    module: Any = node.graph.owning_module
    if options.get("OUTPUT_MAX") or not all(is_plain(example(x)) for x in (q, k, v)):
        return False
    if not all(_is_elementwise(module.get_submodule(x.target)) for x in functions):
        return False
    call_instead(node, _attend, (q, k, v, functions, captured, scale, example(node)[0].dim_order()))
    return True
