"""Runs a model through the backend, and reports what it was compiled to."""

import collections
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils import _pytree

from tilery._core.operators import PlannedKernel
from tilery._graph.graph import ROWS, Graph, Node, ValueType
from tilery._torch import symbolic
from tilery._torch.backend import compiled
from tilery._torch.backend.recorder import Fallback


class Explanation:
    """What `explain` returns. Print it, or read its attributes."""

    def __init__(self) -> None:
        self.kernels: list[PlannedKernel] = []
        """As those of a plan, in the order in which they run."""
        self.flops = 0
        """Those of tilery's operators, counted as the manifest counts them."""
        self.fallbacks: list[Fallback] = []
        """Each has the `operator` that was left to PyTorch, the `reason` and the user's `place`."""
        self._lines: list[str] = []

    def __str__(self) -> str:
        moved = sum(kernel.bytes for kernel in self.kernels)
        counts = collections.Counter(fallback.operator for fallback in self.fallbacks)
        left = ", ".join(f"{count} {name}" for name, count in counts.most_common()) or "nothing"
        total = f"{len(self.kernels)} kernels, {moved:,} bytes, {self.flops:,} FLOPs"
        return "\n".join([*self._lines, f"in all: {total}", f"left to PyTorch: {left}"])


class _Observer:
    def __init__(self) -> None:
        self.found = Explanation()

    def begin_graph(self, name: str) -> None:
        self.found._lines.append(f"{name} graph")

    def add_launch(self, graph: Graph, arguments: list[Any]) -> None:
        kernels = graph.function.plan({}, *arguments).kernels
        types = symbolic.value_types(graph, arguments)
        flops = sum(
            _flops(node, kind, types) for node, kind in zip(graph.nodes, types, strict=True)
        )
        self.found.kernels += kernels
        self.found.flops += flops
        self.found._lines.append(f"  launch of {flops:,} FLOPs")
        self.found._lines += [
            f"    {k.schedule} ({k.configuration}), {k.bytes:,} bytes" for k in kernels
        ]

    def add_fallback(self, fallback: Fallback) -> None:
        self.found.fallbacks.append(fallback)
        place = fallback.place.replace("\n", "\n  ")
        self.found._lines.append(
            f"  PyTorch runs {fallback.operator}: no graph for {fallback.reason}{place}"
        )


def _flops(node: Node, result: ValueType, types: Sequence[ValueType]) -> int:
    name, operands, _ = node
    if name not in ROWS:
        return 0
    shapes, size = [types[x].shape for x in operands if x is not None], math.prod(result.shape)
    if name == "conv2d":
        terms = size * math.prod(shapes[1][1:])
    elif name == "attention":
        terms = (math.prod(shapes[0]) + size) * shapes[1][-2]
    elif ROWS[name].family == "matrix":
        terms = size * shapes[0][-1]
    else:
        terms = max(size, math.prod(shapes[0]))
    return ROWS[name].flops * terms


def explain(
    model: Callable[..., Any], inputs: Sequence[Any], options: dict[str, Any]
) -> Explanation:
    compiled.OBSERVERS.append(observer := _Observer())
    try:
        results = torch.compile(model, backend=compiled.compile_graph)(*inputs, **options)
        given = (
            inputs,
            options,
            list(model.parameters()) if isinstance(model, torch.nn.Module) else (),
        )
        ends, starts = (
            [
                x
                for x in _pytree.tree_leaves(each)
                if isinstance(x, torch.Tensor) and x.requires_grad
            ]
            for each in (results, given)
        )
        if ends and starts:
            torch.autograd.grad(ends, starts, list(map(torch.ones_like, ends)), allow_unused=True)
    finally:
        compiled.OBSERVERS.remove(observer)
    return observer.found
