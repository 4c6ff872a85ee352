"""The two operators that PyTorch's dispatcher knows: a program, and its gradient.

A program travels as text, so that compiled graphs can be cached on disk and exported. Its symbolic
sizes travel beside it. Results are contiguous, which is a promise that fake tensors can keep.
"""

import functools
import json
from collections.abc import Sequence
from typing import Any

import torch
from torch.types import Number

from tilery._fuse import trees
from tilery._fuse.program import Program, shared_program
from tilery._torch import autograd, symbolic


def encode(program: Program) -> tuple[str, list[Any]]:
    sizes: list[Any] = []

    def place(size: object) -> object:
        sizes.append(size)
        return {"size": len(sizes) - 1}

    fields = [program.name, program.names, program.steps, program.results]
    return json.dumps(fields, default=place, separators=(",", ":")), sizes


def _decode(text: str, sizes: Sequence[Any]) -> Any:
    def frozen(value: Any) -> Any:
        return tuple(map(frozen, value)) if isinstance(value, list) else value

    return frozen(json.loads(text, object_hook=lambda place: sizes[place["size"]]))


@functools.lru_cache(maxsize=1024)
def _program(text: str, sizes: tuple[int, ...]) -> Program:
    return shared_program(*_decode(text, sizes))


def _result_types(program: Program, arrays: Sequence[Any], numbers: Sequence[Any]) -> list[Any]:
    types = symbolic.value_types(program, program.pool(arrays, numbers))
    return [types[result] for result in program.results]


@functools.lru_cache(maxsize=1024)
def _known_result_types(
    program: Program, arrays: Sequence[Any], kinds: Sequence[type]
) -> list[Any]:
    samples = [torch.empty(shape, dtype=dtype, device="meta") for shape, dtype in arrays]
    return _result_types(program, samples, [kind() for kind in kinds])


@torch.library.custom_op("tilery::run", mutates_args=())
def _run(
    text: str, arrays: Sequence[torch.Tensor], numbers: Sequence[Number], sizes: Sequence[int]
) -> list[torch.Tensor]:
    program = _program(text, tuple(sizes))
    key = tuple([(x.shape, x.dtype) for x in arrays]), tuple(map(type, numbers))
    outs = [
        arrays[0].new_empty(shape, dtype=dtype)
        for shape, dtype in _known_result_types(program, *key)
    ]
    return program.function.call(outs, *program.pool(arrays, numbers))


@_run.register_fake
def _(text: str, arrays: Any, numbers: Any, sizes: Any) -> list[torch.Tensor]:
    types = _result_types(Program(*_decode(text, sizes)), arrays, numbers)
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
    program = _program(text, tuple(sizes))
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


def arguments_of(program: Program, pool: Sequence[Any]) -> tuple[Any, ...]:
    """Those of torch.ops.tilery.run."""
    text, sizes = encode(program)
    arrays, numbers = (
        [pool[slot] for slot in slots] for slots in (program.arrays, program.numbers)
    )
    return text, arrays, numbers, sizes


def run(program: Program, pool: Sequence[Any]) -> list[torch.Tensor]:
    results: list[torch.Tensor] = _run(*arguments_of(program, pool))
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
