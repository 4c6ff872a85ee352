"""Graphs with torch.compile's symbolic sizes.

The compiled library checks each node, and finds its dtype, on the sizes of the example. Its shape
must hold for other sizes too, so that comes from PyTorch, which runs the node's twin on tensors
that have no memory.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F

from tilery._graph.builder import Builder, Value, infer
from tilery._graph.graph import PARAMETERS, ROWS, Graph, Node, ValueType, dtype_name
from tilery._graph.rewrites import pruned
from tilery._graph.views import END
from tilery._trace import trees

Shape = tuple[Any, ...]


def is_symbolic(value: object) -> bool:
    return type(value) in (torch.SymInt, torch.SymFloat, torch.SymBool)


def shape_environment(values: object) -> Any:
    """What the symbols among some nested values belong to, or None if there are none."""
    return next((x.node.shape_env for x in trees.leaves_of(values) if is_symbolic(x)), None)


def example_of(value: Any) -> Any:
    """With an example for each symbol. Unlike int(), this does not fix the symbol's value."""
    if isinstance(value, tuple | list):
        return tuple(map(example_of, value))
    if not is_symbolic(value):
        return value
    if getattr(value.node, "hint", None) is None:
        raise TypeError(f"a size that depends on a tensor's values is not supported, got {value}")
    return value.node.hint


def is_reduction(name: str) -> bool:
    is_in_family = name in ROWS and ROWS[name].family == "reduction"
    return is_in_family and any(parameter.role == "axes" for parameter in PARAMETERS[name])


def reduced_axes(node: Node, rank: int) -> set[int]:
    """Of a reduction. An empty list means every axis, except to `all` and `any`."""
    name, _, (axes, *_) = node
    listed = axes or (() if axes == () and name in ("all", "any") else range(rank))
    return {axis % rank for axis in listed} if rank else set()


def _slice(x: Any, axis: int, start: int, stop: int, step: int) -> Any:
    # torch has no negative steps, but counting from the other end gives as many elements.
    if step < 0:
        start, stop, step = -1 - start, -1 - stop, -step
    return torch.ops.aten.slice(
        x, axis, start, None if type(stop) is int and stop >= END - 1 else stop, step
    )


def _take(table: Any, indices: Any, axis: int) -> Any:
    return table[(slice(None),) * (axis % table.ndim) + (indices,)] if table.ndim else indices


def _attention(q: Any, _: Any, v: Any, *__: Any) -> Any:
    return q[..., :1].expand(*q.shape[:-1], v.shape[-1]), q[..., 0], q[..., 0]


def _attention_scores(q: Any, k: Any, *others: Any) -> Any:
    *_, table, _causal, _window = others
    return q[..., :1].expand(*q.shape[:-1], k.shape[2] * (1 if table is None else table.shape[1]))


def _attention_backward(q: Any, k: Any, v: Any, _: Any, __: Any, mask: Any, *___: Any) -> Any:
    return q, k, v, q if mask is None else mask


def _first(x: Any, *_: Any) -> Any:
    return x


_TWINS: dict[str, Any] = {
    "reshape": lambda x, *shape: x.view(shape),
    "permute": lambda x, *axes: x.permute(axes),
    "broadcast_to": lambda x, *shape: x.expand(shape),
    "slice": _slice,
    "concat": lambda *given: torch.cat(given[:-1], given[-1]),
    "take": _take,
    "index_select": _take,
    "gather": lambda x, indices, _: indices,
    "pad": lambda x, _, widths: F.pad(x, widths),
    "unfold": lambda x, size, step, axis: x.unfold(axis, size, step),
    "cross_entropy": lambda x, target, _, reduction: target if reduction == "none" else x.sum(),
    "matmul": lambda a, b, _: a @ b,
    "linear": lambda x, weight, *_: F.linear(x, weight),
    "conv2d": lambda x, weight, _, *options: F.conv2d(x, weight, None, *options[:3]),
    "attention": _attention,
    "_attention_forward": _attention,
    "_attention_backward": _attention_backward,
    "_attention_scores": _attention_scores,
    "_flex_attention": _attention,
}
"""Each takes a node's operands and then its attributes. A node that has no twin and is neither
pointwise nor a reduction has the shape of its first operand. A twin gives a tuple if the results
have different shapes.
"""


def _shapes_of(node: Node, types: Sequence[ValueType | None]) -> list[Shape]:
    name, _, attributes = node
    if name in ROWS and ROWS[name].family == "pointwise":
        return [tuple(torch.broadcast_shapes(*(x.shape for x in types if x)))]
    from torch._subclasses.fake_tensor import FakeTensorMode
    from torch.utils._python_dispatch import _disable_current_modes

    shapes = shape_environment([attributes, [x.shape for x in types if x]])
    with (
        torch._C.DisableTorchFunction(),
        _disable_current_modes(),
        FakeTensorMode(shape_env=shapes),
    ):
        dtypes = [x and (torch.float64 if "float" in x.dtype else torch.int64) for x in types]
        given = [
            x and torch.empty(x.shape, dtype=dtype) for x, dtype in zip(types, dtypes, strict=True)
        ]
        if not is_reduction(name):
            made = _TWINS.get(name, _first)(*given, *attributes)
            return [tuple(each.shape) for each in trees.leaves_of(made)]
        x: Any = given[0]
        axes = list(reduced_axes(node, x.ndim))
        return [tuple((x.sum(axes, keepdim=attributes[1]) if axes else x).shape)]


class SymbolicBuilder(Builder):
    def infer_all(self, node: Node) -> tuple[ValueType, ...]:
        name, operands, attributes = node
        types = [x if x is None else self.types[x] for x in operands]
        examples = tuple(x and x._replace(shape=example_of(x.shape)) for x in types)
        found = infer(name, examples, example_of(attributes))
        if shape_environment([attributes, [x.shape for x in types if x]]) is None:
            return found
        shapes = itertools.cycle(_shapes_of(node, types))
        return tuple(kind._replace(shape=next(shapes)) for kind in found)

    # A symbol cannot be hashed, so such a graph is never shared.
    _prune = staticmethod(functools.partial(pruned, Graph))


def value_types(graph: Graph, arguments: Sequence[Any]) -> list[ValueType]:
    """Of each of the graph's nodes. An array among the arguments needs only a shape and a dtype."""
    builder, values = SymbolicBuilder(), list(arguments)
    for position in graph.arrays:
        kind = ValueType(tuple(values[position].shape), dtype_name(values[position].dtype))
        values[position] = Value(builder, builder.input(None, kind, ""))
    for position in graph.numbers:
        values[position] = Value(builder, builder.number(values[position]))
    return [builder.types[value.index] for value in builder.replay(graph, values)]
