"""The two operators that PyTorch's dispatcher knows: a graph, and its gradient.

Results are contiguous, which is a promise that fake tensors can keep.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch.types import Number

from tilery._graph.builder import UnsupportedError
from tilery._graph.graph import Graph, ValueType
from tilery._torch import autograd, distributed, symbolic
from tilery._torch.aten.table import Output, lowering
from tilery._torch.text import decode, encode
from tilery._trace import trees
from tilery._trace.settings import settings_named


class _Fitted(NamedTuple):
    """A call, as it applies to the arrays at hand."""

    graph: Graph
    results: list[tuple[symbolic.Shape, torch.dtype]]
    handle: str


def _fit(text: str, arrays: Sequence[Any], numbers: Sequence[Any], sizes: Sequence[Any]) -> _Fitted:
    call = decode(text, sizes)
    graph = distributed.for_shards(call.graph, call.shapes, arrays, numbers)
    types = symbolic.value_types(graph, graph.arguments(arrays, numbers))
    return _Fitted(
        graph,
        [(types[n].shape, getattr(torch, types[n].dtype)) for n in graph.results],
        call.handle,
    )


@functools.lru_cache(maxsize=1024)
def _fit_types(text: str, types: Sequence[Any], kinds: Sequence[type], sizes: Any) -> _Fitted:
    return _fit(text, [ValueType(*each) for each in types], [kind() for kind in kinds], sizes)


def _fit_real(text: str, arrays: Sequence[Any], numbers: Sequence[Any], sizes: Any) -> _Fitted:
    types = tuple([(x.shape, x.dtype) for x in arrays])
    return _fit_types(text, types, tuple(map(type, numbers)), tuple(sizes))


@torch.library.custom_op("tilery::run", mutates_args=())
def _run(
    text: str, arrays: Sequence[torch.Tensor], numbers: Sequence[Number], sizes: Sequence[int]
) -> list[torch.Tensor]:
    graph, types, handle = _fit_real(text, arrays, numbers, sizes)
    outs = [arrays[0].new_empty(shape, dtype=dtype) for shape, dtype in types]
    arguments = graph.arguments(arrays, numbers)
    if handle:
        return settings_named(handle).launch(graph, outs, arguments)
    return graph.function.call(outs, *arguments)


@_run.register_fake
def _(text: str, arrays: Any, numbers: Any, sizes: Any) -> list[torch.Tensor]:
    types = _fit(text, arrays, numbers, sizes).results
    return [arrays[0].new_empty(shape, dtype=dtype) for shape, dtype in types]


@lowering("tilery::run")
def _inline(out: Output, text: str, arrays: Any, numbers: Any, sizes: Any) -> list[Any]:
    """In a larger graph, the nodes fuse with their neighbours."""
    graph, _, handle = _fit(text, arrays, numbers, sizes)
    if handle:
        raise UnsupportedError("a plan with settings of its own")
    values = out.builder.replay(graph, graph.arguments(arrays, numbers))
    return [values[result] for result in graph.results]


@torch.library.custom_op("tilery::gradient", mutates_args=())
def _gradient(
    text: str,
    arrays: Sequence[torch.Tensor],
    numbers: Sequence[Number],
    sizes: Sequence[int],
    cotangents: Sequence[torch.Tensor | None],
    wanted: Sequence[int],
) -> list[torch.Tensor]:
    """Of the arrays at the positions `wanted`. Which row statistics exist depends on the sizes, so
    none are saved.
    """
    graph = _fit_real(text, arrays, numbers, sizes).graph
    arguments = graph.arguments(arrays, numbers)
    slots = tuple([graph.arrays[position] for position in wanted])
    found = autograd.derivative(graph, arguments, slots, arguments_only=True)
    outs = {slot: arguments[slot].new_empty(arguments[slot].shape) for slot in slots}
    if found.reached:
        reads = [arguments[slot] for slot in found.reads]
        found.backward.call([outs[slot] for slot in found.reached], *reads, *cotangents)
    return [out if slot in found.reached else out.zero_() for slot, out in outs.items()]


@_gradient.register_fake
def _(text: str, arrays: Any, numbers: Any, sizes: Any, cotangents: Any, wanted: Any) -> Any:
    return [arrays[position].new_empty(arrays[position].shape) for position in wanted]


def _save(ctx: Any, inputs: Any, output: Sequence[torch.Tensor]) -> None:
    ctx.text, arrays, ctx.numbers, ctx.sizes = inputs
    ctx.floats = [result.is_floating_point() for result in output]
    ctx.save_for_backward(*arrays)
    # Zeros in place of an unused result's cotangent would meet each infinity on its way.
    ctx.set_materialize_grads(False)
    ctx.graph = decode(ctx.text, ctx.sizes).graph
    autograd.watch_inner_results(ctx, ctx.graph, output)


def _is_read(graph: Graph, results: Sequence[int], position: int) -> bool:
    needed: set[int | None] = set(results)
    for index in reversed(range(len(graph.nodes))):
        if index in needed and graph.nodes[index][0] != "detach":
            needed.update(graph.nodes[index][1])
    return position in needed


def _backward(ctx: Any, cotangents: Sequence[torch.Tensor]) -> Any:
    arrays = list(ctx.saved_tensors)
    wanted = [position for position, needed in enumerate(ctx.needs_input_grad[1]) if needed]
    given = [g if is_float else None for g, is_float in zip(cotangents, ctx.floats, strict=True)]
    autograd.require_whole_gradients(ctx, ctx.graph.name, given)
    used = [result for result, g in zip(ctx.graph.results, given, strict=True) if g is not None]
    wanted = [n for n in wanted if _is_read(ctx.graph, used, ctx.graph.arrays[n])]
    made = [] if not wanted else _gradient(ctx.text, arrays, ctx.numbers, ctx.sizes, given, wanted)
    gradients = dict(zip(wanted, made, strict=True))
    # torch wants the structure that it saw in the inputs, where a list may be a leaf.
    _, _, numbers, sizes = trees.map_leaves(lambda _: None, tuple(ctx.needs_input_grad))
    return None, [gradients.get(position) for position in range(len(arrays))], numbers, sizes


_run.register_autograd(_backward, setup_context=_save)


def run(graph: Graph, arguments: Sequence[Any], handle: str) -> list[torch.Tensor]:
    text, sizes = encode(graph, arguments, handle)
    arrays, numbers = (
        [arguments[slot] for slot in slots] for slots in (graph.arrays, graph.numbers)
    )
    results: list[torch.Tensor] = _run(text, arrays, numbers, sizes)
    autograd.guard_inner_results(graph, results)
    return results


def copy_into(outs: Sequence[Any], results: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    if len(outs) != len(results):
        raise ValueError(f"out must hold {len(results)} arrays, got {len(outs)}")
    for out, result in zip(outs, results, strict=True):
        if out.shape != result.shape or out.dtype != result.dtype:
            raise ValueError(
                f"out must be {result.dtype} {result.shape}, got {out.dtype} {out.shape}"
            )
    return [out.copy_(result) for out, result in zip(outs, results, strict=True)]
