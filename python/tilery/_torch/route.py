"""Chooses how a program runs on tensors: directly, under autograd, or as a registered operator."""

import sys
from collections.abc import Sequence
from typing import Any

import torch

from tilery._fuse import torch_state, trees
from tilery._fuse.program import Program
from tilery._fuse.settings import Launcher
from tilery._fuse.trace import Trace
from tilery._torch import autograd, symbolic


def trace_kind(leaves: Sequence[object], key: list[object]) -> type[Trace]:
    """Adds to `key` whatever of torch's state the trace will depend on."""
    tensors = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]
    if autocasting := torch_state.autocasting():
        key += *autocasting.items(), *(x.is_cuda for x in tensors)
    opaque = filter(_is_opaque, tensors)
    if any(map(symbolic.is_symbolic, [*leaves, *(extent for x in opaque for extent in x.shape)])):
        key.append(trees.OPAQUE)
        return symbolic.SymbolicTrace
    return Trace


def run(
    program: Program,
    outs: Sequence[Any] | None,
    pool: list[Any],
    plan: Launcher | None = None,
) -> Sequence[Any]:
    _refuse_transforms(program.name)
    for slot in program.arrays:
        if not isinstance(pool[slot], torch.Tensor):
            pool[slot] = torch.tensor(pool[slot])
    tensors = [pool[slot] for slot in program.arrays]
    trains = torch.is_grad_enabled() and any(
        getattr(x, "requires_grad", False) for x in (*tensors, *(outs or ()))
    )
    if trains and outs is not None:
        raise RuntimeError(
            f"{program.name}: out cannot be used when a tensor requires grad, as in PyTorch"
        )
    if torch._C._len_torch_dispatch_stack() > 0 or any(map(_is_opaque, tensors)):
        if plan:
            plan.check(program, pool)
        handle = plan.settings.handle if plan and not plan.settings.is_default else ""
        return _run_registered(program, outs, pool, handle)
    if trains:
        results: Sequence[Any] = autograd.Fused.apply(program, plan and plan.launch, *pool)  # type: ignore[no-untyped-call]
        return results
    return plan.launch(program, outs, pool) if plan else program.function.call(outs, *pool)


def _refuse_transforms(name: str) -> None:
    if torch._C._get_tracing_state() is not None:
        raise RuntimeError(f"{name}: torch.jit.trace is not offered; use torch.compile")
    if torch._C._are_functorch_transforms_active():
        raise RuntimeError(f"{name}: torch.func's transforms are not offered")


def _is_opaque(tensor: torch.Tensor) -> bool:
    return type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__


def _run_registered(
    program: Program, outs: Sequence[Any] | None, pool: list[Any], handle: str
) -> Sequence[Any]:
    from tilery._torch import library

    # A registered operator would answer with a tangent of zeros.
    unpack: Any = torch.autograd.forward_ad.unpack_dual
    if any(unpack(pool[slot]).tangent is not None for slot in program.arrays):
        raise RuntimeError(f"{program.name}: forward-mode derivatives are not offered")
    if "torch.distributed.tensor" in sys.modules:
        from tilery._torch import sharding_rules  # noqa: F401
    results = library.run(program, pool, handle)
    return results if outs is None else library.copy_into(outs, results)
