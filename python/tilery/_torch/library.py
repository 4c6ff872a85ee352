"""The two operators that PyTorch's dispatcher knows: a program, and its gradient.

Results are contiguous, which is a promise that fake tensors can keep.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch.types import Number

from tilery._fuse import trees
from tilery._fuse.program import Program
from tilery._fuse.settings import settings_named
from tilery._torch import autograd, distributed, symbolic
from tilery._torch.symbolic import ArrayType
from tilery._torch.text import decode, encode


class _Fitted(NamedTuple):
    """A call, as it applies to the arrays at hand."""

    program: Program
    results: list[tuple[symbolic.Shape, torch.dtype]]
    handle: str


def _fit(text: str, arrays: Sequence[Any], numbers: Sequence[Any], sizes: Sequence[Any]) -> _Fitted:
    call = decode(text, sizes)
    program = distributed.for_shards(call.program, call.shapes, arrays, numbers)
    types = symbolic.value_types(program, program.pool(arrays, numbers))
    return _Fitted(program, [types[result] for result in program.results], call.handle)


@functools.lru_cache(maxsize=1024)
def _fit_types(text: str, types: Sequence[Any], kinds: Sequence[type], sizes: Any) -> _Fitted:
    return _fit(text, [ArrayType(*each) for each in types], [kind() for kind in kinds], sizes)


def _fit_real(text: str, arrays: Sequence[Any], numbers: Sequence[Any], sizes: Any) -> _Fitted:
    types = tuple([(x.shape, x.dtype) for x in arrays])
    return _fit_types(text, types, tuple(map(type, numbers)), tuple(sizes))


@torch.library.custom_op("tilery::run", mutates_args=())
def _run(
    text: str, arrays: Sequence[torch.Tensor], numbers: Sequence[Number], sizes: Sequence[int]
) -> list[torch.Tensor]:
    program, types, handle = _fit_real(text, arrays, numbers, sizes)
    outs = [arrays[0].new_empty(shape, dtype=dtype) for shape, dtype in types]
    pool = program.pool(arrays, numbers)
    if handle:
        return settings_named(handle).launch(program, outs, pool)
    return program.function.call(outs, *pool)


@_run.register_fake
def _(text: str, arrays: Any, numbers: Any, sizes: Any) -> list[torch.Tensor]:
    types = _fit(text, arrays, numbers, sizes).results
    return [arrays[0].new_empty(shape, dtype=dtype) for shape, dtype in types]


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
    program = _fit_real(text, arrays, numbers, sizes).program
    pool = program.pool(arrays, numbers)
    slots = tuple([program.arrays[position] for position in wanted])
    found = autograd.derivative(program, pool, slots, arguments_only=True)
    outs = {slot: pool[slot].new_empty(pool[slot].shape) for slot in slots}
    if found.reached:
        reads = [pool[slot] for slot in found.reads]
        found.backward.call([outs[slot] for slot in found.reached], *reads, *cotangents)
    return [out if slot in found.reached else out.zero_() for slot, out in outs.items()]


@_gradient.register_fake
def _(text: str, arrays: Any, numbers: Any, sizes: Any, cotangents: Any, wanted: Any) -> Any:
    return [arrays[position].new_empty(arrays[position].shape) for position in wanted]


def _save(ctx: Any, inputs: Any, output: Sequence[torch.Tensor]) -> None:
    ctx.text, arrays, ctx.numbers, ctx.sizes = inputs
    ctx.floats = [result.is_floating_point() for result in output]
    ctx.save_for_backward(*arrays)


def _backward(ctx: Any, cotangents: Sequence[torch.Tensor]) -> Any:
    arrays = list(ctx.saved_tensors)
    wanted = [position for position, needed in enumerate(ctx.needs_input_grad[1]) if needed]
    given = [g if is_float else None for g, is_float in zip(cotangents, ctx.floats, strict=True)]
    made = _gradient(ctx.text, arrays, ctx.numbers, ctx.sizes, given, wanted)
    gradients = dict(zip(wanted, made, strict=True))
    # torch wants the structure that it saw in the inputs, where a list may be a leaf.
    _, _, numbers, sizes = trees.map_leaves(lambda _: None, tuple(ctx.needs_input_grad))
    return None, [gradients.get(position) for position in range(len(arrays))], numbers, sizes


_run.register_autograd(_backward, setup_context=_save)


def run(program: Program, pool: Sequence[Any], handle: str) -> list[torch.Tensor]:
    text, sizes = encode(program, pool, handle)
    arrays, numbers = (
        [pool[slot] for slot in slots] for slots in (program.arrays, program.numbers)
    )
    results: list[torch.Tensor] = _run(text, arrays, numbers, sizes)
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
