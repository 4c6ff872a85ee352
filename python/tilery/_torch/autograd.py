"""A program as a node of PyTorch's autograd graph."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import torch

from tilery._core import fuse as _core
from tilery._fuse.program import Program, shared_program
from tilery._fuse.trace import dtype_name


@dataclasses.dataclass(frozen=True)
class Derivative:
    """See src/gradient/derivative.hpp."""

    forward: _core.Function
    backward: _core.Function
    reads: list[int]
    reached: list[int]
    varies: list[bool]


def derivative(
    program: Program, pool: Sequence[Any], wanted: tuple[int, ...], arguments_only: bool
) -> Derivative:
    return _derive(program, *_types_of(program, pool), wanted, arguments_only)


def _types_of(program: Program, pool: Sequence[Any]) -> tuple[Any, Any]:
    types = [(pool[slot].shape, pool[slot].dtype) for slot in program.arrays]
    return tuple(types), tuple([type(pool[slot]) for slot in program.numbers])


@functools.lru_cache(maxsize=1024)
def _derive(
    program: Program,
    types: tuple[tuple[torch.Size, torch.dtype], ...],
    kinds: tuple[type, ...],
    wanted: tuple[int, ...],
    arguments_only: bool,
) -> Derivative:
    arrays = [(shape, dtype_name(dtype)) for shape, dtype in types]
    leaves = program.pool(arrays, [kind() for kind in kinds])
    return Derivative(*program.function.differentiate(tuple(leaves), wanted, arguments_only))


def _reached(context: Any, cotangents: Sequence[torch.Tensor | None]) -> Sequence[int]:
    """By the results that were used. To the others zeros are no substitute for no gradient: an
    optimizer would take a step, and an earlier operator might multiply them by infinity.
    """
    program, found = context.program, context.derivative
    used = [r for r, g in zip(program.results, cotangents, strict=True) if g is not None]
    if len(used) < sum(found.varies):
        part = shared_program(program.name, program.names, program.steps, tuple(used))
        found = _derive(part, *context.question)
    slots: Sequence[int] = found.reached
    return slots


def _in_memory(cotangent: torch.Tensor | None) -> torch.Tensor | None:
    """Some of torch's derivatives give a sparse tensor, or zeros with no storage."""
    if cotangent is None:
        return None
    if cotangent._is_zerotensor():
        zero = torch.zeros((), dtype=cotangent.dtype, device=cotangent.device)
        return zero.expand(cotangent.shape)
    return cotangent.to_dense() if cotangent.is_sparse else cotangent


class Fused(torch.autograd.Function):
    """Takes a program, what launches its forward pass or else None, and its pool."""

    @staticmethod
    def forward(
        context: Any, program: Program, launch: Any, *pool: Any
    ) -> tuple[torch.Tensor, ...]:
        needed = context.needs_input_grad[2:]
        wanted = tuple([slot for slot in program.arrays if needed[slot]])
        context.question = (*_types_of(program, pool), wanted, launch is not None)
        found = _derive(program, *context.question)
        made = launch(program, None, pool) if launch else found.forward.call(None, *pool)

        values = (*pool, *made)
        saved = [values[position] for position in found.reads]
        context.save_for_backward(*[x if isinstance(x, torch.Tensor) else None for x in saved])
        context.numbers = [None if isinstance(x, torch.Tensor) else x for x in saved]
        context.derivative, context.program = found, program
        context.set_materialize_grads(False)
        results = tuple(made[: len(found.varies)])
        if not all(found.varies):
            pairs = zip(results, found.varies, strict=True)
            context.mark_non_differentiable(*[x for x, varies in pairs if not varies])
        return results

    @staticmethod
    def backward(context: Any, *cotangents: torch.Tensor | None) -> tuple[Any, ...]:
        # once_differentiable gives a second derivative of 0 if no cotangent requires grad.
        if torch.is_grad_enabled():
            raise RuntimeError(
                f"{context.program.name}: second derivatives (create_graph=True) are not offered"
            )
        gradients: list[Any] = [None] * len(context.needs_input_grad)
        if any(cotangent is not None for cotangent in cotangents):
            pairs = zip(context.saved_tensors, context.numbers, strict=True)
            saved = [number if tensor is None else tensor for tensor, number in pairs]
            made = context.derivative.backward.call(None, *saved, *map(_in_memory, cotangents))
            reached = _reached(context, cotangents)
            for slot, gradient in zip(context.derivative.reached, made, strict=True):
                gradients[2 + slot] = gradient if slot in reached else None
        return tuple(gradients)

    @staticmethod
    def jvp(context: Any, *tangents: Any) -> Any:
        raise RuntimeError(f"{context.program.name}: forward-mode derivatives are not offered")
