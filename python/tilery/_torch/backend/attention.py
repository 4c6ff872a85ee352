"""Puts tilery's attention in the place of PyTorch's, before AOTAutograd sees a graph.

PyTorch would first pick one of its own kernels, widen a bool mask to floats and repeat it for each
head, or else write the scores out. What its backward pass saves is also private to each kernel.
"""

import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch.fx import Node

from tilery._graph.builder import Builder, Value
from tilery._torch import modes
from tilery._torch.aten.table import TABLE
from tilery._torch.fragments import Layout

_LARGEST_HEAD = 256
_DEFAULTS = {
    "attn_mask": None,
    "dropout_p": 0.0,
    "is_causal": False,
    "scale": None,
    "enable_gqa": False,
}
_PARAMETERS = ("query", "key", "value", *_DEFAULTS)
_TENSORS = "Tensor q, Tensor k, Tensor v, Tensor? mask, Tensor? seed"
_GIVEN = f"{_TENSORS}, float dropout, bool causal, float? scale"
_SAVED = "Tensor cotangent, Tensor output, Tensor lse, Tensor residual"
# These only look at a tensor, so nothing changes while they run.
_READERS = (
    operator.getitem,
    "expand",
    "reshape",
    "view",
    "flatten",
    "unsqueeze",
    "contiguous",
    "transpose",
    "repeat_interleave",
    "to",
    "size",
)


def _forward_results(q: Any, _: Any, v: Any, *rest: Any) -> tuple[Any, ...]:
    shape, dtype = (*q.shape[:3], v.shape[3]), torch.promote_types(q.dtype, torch.float32)
    statistics = (q.new_empty(shape[:3], dtype=dtype) for _ in range(2))
    return q.new_empty_strided(shape, modes.dense_strides(shape, rest[-1])), *statistics


def _backward_results(*given: Any) -> list[Any]:
    return [torch.empty_like(x) for x in given[4 : 7 + given[-1]]]


def _define(name: str, results: Any, schema: str) -> Any:
    """Defines an operator. It runs by itself only where a graph has had to leave it to PyTorch."""

    def alone(*given: Any) -> Any:
        builder, made = Builder(), results(*given)

        def value_of(x: Any) -> Any:
            return (
                Value(builder, builder.input(x, Layout.of(x).value_type, name))
                if torch.is_tensor(x)
                else x
            )

        values = TABLE[f"tilery::{name}"](None, *map(value_of, given))
        graph, sources, _ = builder.finish(name, [x.index for x in values])
        graph.function.call(list(made), *sources)
        return made

    defined = torch.library.custom_op(f"tilery::{name}", alone, mutates_args=(), schema=schema)
    defined.register_fake(results)
    return defined


_forward = _define(
    "attention", _forward_results, f"({_GIVEN}, int[] order) -> (Tensor, Tensor, Tensor)"
)
_backward = _define(
    "attention_backward", _backward_results, f"({_SAVED}, {_GIVEN}, bool to_mask) -> Tensor[]"
)


def _save(ctx: Any, inputs: Any, output: Any) -> None:
    ctx.save_for_backward(*output, *inputs[:5])
    ctx.mark_non_differentiable(*output[1:])
    ctx.options = inputs[5:8]


def _gradients(ctx: Any, cotangent: Any, *_: Any) -> tuple[Any, ...]:
    found = _backward(cotangent, *ctx.saved_tensors, *ctx.options, ctx.needs_input_grad[3])
    return *found, *[None] * (9 - len(found))


_forward.register_autograd(_gradients, setup_context=_save)


def attend(
    q: Any,
    k: Any,
    v: Any,
    mask: Any,
    dropout: float,
    causal: bool,
    scale: Any,
    dtype: torch.dtype,
    order: Sequence[int],
) -> Any:
    """`dtype` and `order` are those of eager's result, and so allow for autocast."""
    if mask is not None and mask.dtype != torch.bool and torch.is_autocast_enabled(q.device.type):
        mask = mask.to(dtype)
    if causal and q.shape[2] != k.shape[2]:
        # torch lines the first query up with the first key, where tilery lines up the last ones.
        mask, causal = q.new_ones(q.shape[2], k.shape[2], dtype=torch.bool).tril(), False
    seed = torch.randint(2**63 - 1, (), device=q.device) if dropout else None
    return _forward(
        q.to(dtype), k.to(dtype), v.to(dtype), mask, seed, dropout, causal, scale, order
    )[0]


def _example(node: Any) -> Any:
    return node.meta.get("example_value") if isinstance(node, Node) else node


def _fits(node: Node, given: dict[str, Any]) -> bool:
    q, k, v, mask = (_example(given[name]) for name in _PARAMETERS[:4])
    tensors = [x for x in (_example(node), q, k, v, mask) if x is not None]
    if not all(
        type(x) is FakeTensor and x.layout is torch.strided and x.numel() > 0 for x in tensors
    ):
        return False
    return (
        not any(isinstance(given[name], Node) for name in _PARAMETERS[4:])
        and q.device.type in ("cpu", "cuda")
        and tensors[0].dtype.itemsize > 1
        and q.ndim == k.ndim == v.ndim == 4
        and (mask is None or (mask.ndim <= 4 and not given["is_causal"]))
        and bool(q.shape[0] == k.shape[0] and k.shape[:3] == v.shape[:3])
        and bool(q.shape[1] % k.shape[1] == 0 and max(k.shape[3], v.shape[3]) <= _LARGEST_HEAD)
    )


def _unrepeated(node: Node, reader: Node) -> Node | None:
    """The keys or values whose heads `node` repeats for `reader` alone, with or without an axis of
    extent 1 after their heads.
    """
    if node.op != "call_method" or list(node.users) != [reader]:
        return None
    source: Any = node.args[0]
    shape = _example(node).shape
    if node.target == "contiguous":
        return _unrepeated(source, node) if _only_reads(node, reader) else None
    if node.target == "repeat_interleave":
        count = node.args[1] if len(node.args) > 1 else node.kwargs.get("repeats")
        is_repeat = type(count) is int and _example(source).shape == (
            shape[0],
            shape[1] // count,
            *shape[2:],
        )
    elif node.target in ("reshape", "view", "flatten") and source.target == "expand":
        wide, source = _example(source).shape, source.args[0]
        is_repeat = len(wide) == 5 and shape == (wide[0], wide[1] * wide[2], *wide[3:])
        is_repeat = is_repeat and _example(source).shape == (*wide[:2], 1, *wide[3:])
    else:
        return None
    return source if is_repeat and _only_reads(node, reader) else None


def _only_reads(first: Node, last: Node) -> bool:
    while (first := first.next) is not last:
        if first.target not in _READERS:
            return False
    return True


def substitute(module: torch.fx.GraphModule) -> None:
    """In a graph of Dynamo's, and in those that it holds, such as a checkpoint's."""
    for each in module.modules():
        if not isinstance(each, torch.fx.GraphModule):
            continue
        target = torch.nn.functional.scaled_dot_product_attention
        for node in each.graph.find_nodes(op="call_function", target=target):
            given = _DEFAULTS | dict(zip(_PARAMETERS, node.args, strict=False)) | dict(node.kwargs)
            if _fits(node, given):
                _replace(node, given)
                each.recompile()


def _replace(node: Node, given: dict[str, Any]) -> None:
    sources = [_unrepeated(given[name], node) for name in ("key", "value")]
    if all(sources) and len({int(_example(x).shape[1]) for x in sources}) == 1:
        with node.graph.inserting_before(node):
            given["key"], given["value"] = (
                x if _example(x).ndim == 4 else node.graph.call_method("squeeze", (x, 2))
                for x in sources
            )
    result = _example(node)
    arguments = (*(given[name] for name in _PARAMETERS[:-1]), result.dtype, result.dim_order())
    with node.graph.inserting_before(node):
        made = node.graph.call_function(attend, arguments)
    made.meta = node.meta
    node.replace_all_uses_with(made)
    node.graph.erase_node(node)
