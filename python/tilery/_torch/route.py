"""Chooses how a program runs on tensors: directly, under autograd, or as a registered operator."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch

from tilery._fuse import trees
from tilery._fuse.fused import Launcher
from tilery._fuse.program import Program
from tilery._fuse.trace import Trace
from tilery._torch import autograd, symbolic

NO_KERNELS = "a plan with kernels= runs only on plain tensors, and not under torch.compile"

_WIDENED = {
    "cpu": frozenset({"prod", "cross_entropy"}),
    "cuda": frozenset(
        """reciprocal rsqrt exp expm1 log log2 log1p pow square softplus sum prod cumsum cumprod
        logsumexp vector_norm softmax log_softmax layer_norm cross_entropy""".split()  # noqa: SIM905
    ),
}
"""What torch's autocast runs in float32 on each kind of device."""


def trace_maker(
    leaves: Sequence[object], key: list[object], follows_autocast: bool
) -> Callable[..., Trace]:
    """Adds to `key` whatever of torch's state the trace will depend on."""
    tensors = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]
    device = "cuda" if any(x.is_cuda for x in tensors) else "cpu"
    widened = _WIDENED[device] if follows_autocast and torch.is_autocast_enabled(device) else ()
    if widened:
        key.append(widened)
    sizes = [*leaves, *(extent for x in tensors if _is_opaque(x) for extent in x.shape)]
    if any(map(symbolic.is_symbolic, sizes)):
        key.append(trees.OPAQUE)
        return functools.partial(symbolic.SymbolicTrace, widened=widened)
    return functools.partial(Trace, widened=widened)


def run(
    program: Program,
    outs: Sequence[Any] | None,
    pool: list[Any],
    plan: Launcher | None = None,
) -> Sequence[Any]:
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
    if _is_observed() or any(map(_is_opaque, tensors)):
        if plan and plan.has_kernels:
            raise RuntimeError(f"{program.name}: {NO_KERNELS}")
        return _run_registered(program, outs, pool)
    if trains:
        results: Sequence[Any] = autograd.Fused.apply(program, plan and plan.launch, *pool)  # type: ignore[no-untyped-call]
        return results
    return plan.launch(program, outs, pool) if plan else program.function.call(outs, *pool)


def _is_observed() -> bool:
    return torch._C._len_torch_dispatch_stack() > 0 or torch._C._get_tracing_state() is not None


def _is_opaque(tensor: torch.Tensor) -> bool:
    return type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__


def _run_registered(program: Program, outs: Sequence[Any] | None, pool: list[Any]) -> Sequence[Any]:
    from tilery._torch import distributed, library

    # A registered operator would answer with a tangent of zeros.
    unpack: Any = torch.autograd.forward_ad.unpack_dual
    if any(unpack(pool[slot]).tangent is not None for slot in program.arrays):
        raise RuntimeError(f"{program.name}: forward-mode derivatives are not offered")
    sharded = any(distributed.is_distributed(pool[slot]) for slot in program.arrays)
    results = distributed.run(program, pool, run) if sharded else library.run(program, pool)
    return results if outs is None else library.copy_into(outs, results)
