"""A graph as a node of PyTorch's autograd graph."""

import dataclasses
import functools
import itertools
import sys
import weakref
from collections.abc import Sequence
from types import FrameType
from typing import Any

import torch

from tilery._core import graph as _native
from tilery._graph.builder import number_type
from tilery._graph.graph import Graph, ValueType, dtype_name

_RUN_ENGINE = torch.autograd.graph._engine_run_backward.__code__


@dataclasses.dataclass(frozen=True)
class Derivative:
    """See src/gradient/derivative.hpp."""

    forward: _native.Function
    backward: _native.Function
    reads: list[int]
    reached: list[int]
    varies: list[bool]


def derivative(
    graph: Graph, arguments: Sequence[Any], wanted: tuple[int, ...], arguments_only: bool
) -> Derivative:
    return _derive(graph, *types_of(graph, arguments), wanted, arguments_only)


def types_of(graph: Graph, arguments: Sequence[Any]) -> tuple[Any, Any]:
    types = [(arguments[position].shape, arguments[position].dtype) for position in graph.arrays]
    return tuple(types), tuple([type(arguments[position]) for position in graph.numbers])


@functools.lru_cache(maxsize=1024)
def _derive(
    graph: Graph,
    types: tuple[tuple[torch.Size, torch.dtype], ...],
    kinds: tuple[type, ...],
    wanted: tuple[int, ...],
    arguments_only: bool,
) -> Derivative:
    arrays = [ValueType(shape, dtype_name(dtype)) for shape, dtype in types]
    leaves = graph.arguments(arrays, [number_type(kind()) for kind in kinds])
    return Derivative(*graph.function.differentiate(tuple(leaves), wanted, arguments_only))


def reached(
    graph: Graph, question: Any, found: Derivative, is_used: Sequence[bool]
) -> Sequence[int]:
    """The inputs that the used results vary with. To the others zeros are no substitute for no
    gradient: an optimizer would take a step, and an earlier operator might multiply them by
    infinity.
    """
    used = list(itertools.compress(graph.results, is_used))
    return (
        _derive(graph.with_results(used), *question) if len(used) < sum(found.varies) else found
    ).reached


@functools.lru_cache(maxsize=1024)
def _feeds(graph: Graph) -> dict[int, list[int]]:
    """For each result that others are computed from, which those are."""

    def behind(index: Any) -> Any:
        return graph.nodes[index][1][0] if graph.nodes[index][0] == "contiguous" else index

    # Each node has a bit for each result that is computed from it.
    readers = [0] * len(graph.nodes)
    for position, result in enumerate(graph.results):
        readers[behind(result)] |= 1 << position
    for index in reversed(range(len(graph.nodes))):
        name, operands, _ = graph.nodes[index]
        for operand in operands if name != "detach" else ():
            if operand is not None:
                readers[operand] |= readers[index]
    count = len(graph.results)
    fed = {
        own: [
            other for other in range(count) if other != own and readers[behind(result)] >> other & 1
        ]
        for own, result in enumerate(graph.results)
    }
    return {own: others for own, others in fed.items() if others}


def watch_inner_results(context: Any, graph: Graph, results: Sequence[torch.Tensor]) -> None:
    context.inner = [(weakref.ref(results[own]), others) for own, others in _feeds(graph).items()]


def follow_move(old: object, result: torch.Tensor) -> None:
    """The result is now known by another Python object than `old`."""
    if inner := getattr(result.grad_fn, "inner", None):
        inner[:] = [(weakref.ref(result) if x() is old else x, others) for x, others in inner]


def require_whole_gradients(context: Any, name: str, cotangents: Sequence[Any]) -> None:
    """What flows back from one result to another stays inside the kernel, where no hook sees it."""
    for reference, others in context.inner:
        result = reference()
        is_watched = result is not None and (result.retains_grad or result._backward_hooks)
        if is_watched and any(cotangents[other] is not None for other in others):
            raise _partial_gradient(name, "has retain_grad or a hook")


def _partial_gradient(name: str, reason: str) -> RuntimeError:
    return RuntimeError(
        f"{name}: a result {reason}, but another result is computed from it, so part of its "
        "gradient never leaves the kernel; call retain_grad or register_hook inside the function, "
        "or compute the other result outside it"
    )


def guard_inner_results(graph: Graph, results: Sequence[torch.Tensor]) -> None:
    """`torch.autograd.grad` can take a result's cotangent without running the node's backward pass.
    It does run the hooks of the node's tensors, so each result that is computed from others gets
    one. Call this once the results have their node.
    """
    for position, sources in _sources(graph).items():
        result = results[position]
        if (node := result.grad_fn) is not None:
            hook = functools.partial(_refuse_grad_of, graph.name, weakref.ref(node), sources)
            # This is register_hook, but only the node keeps the hook. On the tensor it would pass
            # for the user's, and pickling would warn of it.
            result._backward_hooks = {0: hook}
            node._register_hook_dict(result)
            result._backward_hooks = None


@functools.lru_cache(maxsize=1024)
def _sources(graph: Graph) -> dict[int, list[int]]:
    """For each result that is computed from others, which those are."""
    sources: dict[int, list[int]] = {}
    for own, others in _feeds(graph).items():
        for other in others:
            sources.setdefault(other, []).append(own)
    return sources


def _refuse_grad_of(
    name: str, node: weakref.ref[Any], sources: list[int], cotangent: torch.Tensor | None
) -> None:
    for x in _inputs_of_running_grads() if cotangent is not None else ():
        # An input is a tensor or a GradientEdge.
        owner = x.grad_fn if isinstance(x, torch.Tensor) else x.node
        if owner is node() and x.output_nr in sources:
            raise _partial_gradient(name, "is among the inputs of torch.autograd.grad")


def _inputs_of_running_grads() -> list[Any]:
    """The engine does not say what it was asked for, so this reads it from the stack of the caller.
    That may be any thread, since a GPU's backward pass runs on one of its own.
    """
    inputs: list[Any] = []
    frame: FrameType | None
    for frame in sys._current_frames().values():
        while frame is not None:
            if frame.f_code is _RUN_ENGINE:
                # They follow the cotangents, retain_graph and create_graph.
                inputs += itertools.chain.from_iterable(frame.f_locals["args"][3:4])
            frame = frame.f_back
    return inputs


def _in_memory(cotangent: torch.Tensor | None) -> torch.Tensor | None:
    """Some of torch's derivatives give a sparse tensor, or zeros with no storage."""
    if cotangent is None:
        return None
    if cotangent._is_zerotensor():
        zero = torch.zeros((), dtype=cotangent.dtype, device=cotangent.device)
        return zero.expand(cotangent.shape)
    return cotangent.to_dense() if cotangent.is_sparse else cotangent


class Fused(torch.autograd.Function):
    """Takes a graph, what launches its forward pass or else None, and its arguments."""

    @staticmethod
    def forward(
        context: Any, graph: Graph, launch: Any, *arguments: Any
    ) -> tuple[torch.Tensor, ...]:
        needed = context.needs_input_grad[2:]
        wanted = tuple([position for position in graph.arrays if needed[position]])
        context.question = (*types_of(graph, arguments), wanted, launch is not None)
        found = _derive(graph, *context.question)
        made = launch(graph, None, arguments) if launch else found.forward.call(None, *arguments)

        values = (*arguments, *made)
        saved = [values[position] for position in found.reads]
        context.save_for_backward(*[x if isinstance(x, torch.Tensor) else None for x in saved])
        context.numbers = [None if isinstance(x, torch.Tensor) else x for x in saved]
        context.derivative, context.graph = found, graph
        context.set_materialize_grads(False)
        results = tuple(made[: len(found.varies)])
        watch_inner_results(context, graph, results)
        if not all(found.varies):
            pairs = zip(results, found.varies, strict=True)
            context.mark_non_differentiable(*[x for x, varies in pairs if not varies])
        return results

    @staticmethod
    def backward(context: Any, *cotangents: torch.Tensor | None) -> tuple[Any, ...]:
        # once_differentiable gives a second derivative of 0 if no cotangent requires grad.
        if torch.is_grad_enabled():
            raise RuntimeError(
                f"{context.graph.name}: second derivatives (create_graph=True) are not offered"
            )
        gradients: list[Any] = [None] * len(context.needs_input_grad)
        if any(cotangent is not None for cotangent in cotangents):
            require_whole_gradients(context, context.graph.name, cotangents)
            pairs = zip(context.saved_tensors, context.numbers, strict=True)
            saved = [number if tensor is None else tensor for tensor, number in pairs]
            made = context.derivative.backward.call(None, *saved, *map(_in_memory, cotangents))
            is_used = [cotangent is not None for cotangent in cotangents]
            inputs = reached(context.graph, context.question, context.derivative, is_used)
            for position, gradient in zip(context.derivative.reached, made, strict=True):
                gradients[2 + position] = gradient if position in inputs else None
        return tuple(gradients)

    @staticmethod
    def jvp(context: Any, *tangents: Any) -> Any:
        raise RuntimeError(f"{context.graph.name}: forward-mode derivatives are not offered")
