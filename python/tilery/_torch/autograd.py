"""A program as a node of PyTorch's autograd graph."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import torch

from tilery._core import fuse as _core
from tilery._fuse.program import Program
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
    types = [(pool[slot].shape, pool[slot].dtype) for slot in program.arrays]
    kinds: list[Any] = [type(pool[slot]) for slot in program.numbers]
    return _derive(program, tuple(types), tuple(kinds), wanted, arguments_only)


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


class Fused(torch.autograd.Function):
    """Takes a program, what launches its forward pass or else None, and its pool."""

    @staticmethod
    def forward(
        context: Any, program: Program, launch: Any, *pool: Any
    ) -> tuple[torch.Tensor, ...]:
        needed = context.needs_input_grad[2:]
        wanted = tuple([slot for slot in program.arrays if needed[slot]])
        found = derivative(program, pool, wanted, launch is not None)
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
            made = context.derivative.backward.call(None, *saved, *cotangents)
            for slot, gradient in zip(context.derivative.reached, made, strict=True):
                gradients[2 + slot] = gradient
        return tuple(gradients)

    @staticmethod
    def jvp(context: Any, *tangents: Any) -> Any:
        raise RuntimeError(f"{context.program.name}: forward-mode derivatives are not offered")
