"""What the tracing layer needs of torch: its trace, and how a graph runs on tensors that PyTorch
must see, which is under autograd or as a registered operator.
"""

import functools
import sys
from collections.abc import Sequence
from typing import Any

import torch

from tilery._graph.graph import Graph
from tilery._torch import autograd, calls, modes, prologue
from tilery._torch.trace import TorchTrace
from tilery._trace.settings import Launcher

TRACES = {"torch": TorchTrace}

autocasting = modes.autocasting
call = calls.call
Prologue, ambient_state, is_unmoded = prologue.Prologue, prologue.ambient_state, prologue.is_unmoded


def is_pure(function: object) -> bool:
    return id(function) in _pure_functions()


@functools.cache
def _pure_functions() -> dict[int, object]:
    """Those that a tracer sees. One that does more than compute makes its trace serve one call."""
    listed = torch.overrides.get_overridable_functions()
    owners = (torch, torch.functional, torch.nn.functional, torch.linalg, torch.special)
    found = [f for owner in owners for f in listed[owner] if f.__module__ in calls.OWN_MODULES]
    others = (
        torch.finfo,
        torch.iinfo,
        torch.is_tensor,
        torch.nn.functional.scaled_dot_product_attention,
    )
    return {id(function): function for function in (*found, *others)}


def run(
    graph: Graph,
    outs: Sequence[Any] | None,
    arguments: list[Any],
    plan: Launcher | None,
    updates: bool,
) -> Sequence[Any]:
    _refuse_transforms(graph.name)
    for position in graph.arrays:
        if not isinstance(arguments[position], torch.Tensor):
            arguments[position] = torch.tensor(arguments[position])
    tensors = [arguments[position] for position in graph.arrays]
    trains = torch.is_grad_enabled() and any(
        getattr(x, "requires_grad", False) for x in (*tensors, *(outs or ()))
    )
    is_registered = torch._C._len_torch_dispatch_stack() > 0 or any(map(modes.is_opaque, tensors))
    if outs is not None and updates and (trains or is_registered):
        return _run_and_update(graph, outs, arguments, plan, trains)
    if trains and outs is not None:
        raise RuntimeError(
            f"{graph.name}: out cannot be used when a tensor requires grad, as in PyTorch"
        )
    if is_registered:
        if plan:
            plan.check(graph, arguments)
        handle = plan.settings.handle if plan and not plan.settings.is_default else ""
        return _run_registered(graph, outs, arguments, handle)
    if trains:
        results: Sequence[Any] = autograd.Fused.apply(graph, plan and plan.launch, *arguments)  # type: ignore[no-untyped-call]
        autograd.guard_inner_results(graph, results)
        return results
    return plan.launch(graph, outs, arguments) if plan else graph.function.call(outs, *arguments)


def _run_and_update(
    graph: Graph, outs: Sequence[Any], arguments: list[Any], plan: Launcher | None, trains: bool
) -> Sequence[Any]:
    """Autograd must see each write, and the backward pass may need the values from before it."""
    written = {id(out) for out in outs if trains}
    given = [x.clone() if id(x) in written else x for x in arguments]
    pairs = zip(outs, run(graph, None, given, plan, False), strict=True)
    return [result if type(out) is tuple else out.copy_(result) for out, result in pairs]


def _refuse_transforms(name: str) -> None:
    if torch._C._get_tracing_state() is not None:
        raise RuntimeError(f"{name}: torch.jit.trace is not offered; use torch.compile")
    if torch._C._are_functorch_transforms_active():
        raise RuntimeError(f"{name}: torch.func's transforms are not offered")


def _run_registered(
    graph: Graph, outs: Sequence[Any] | None, arguments: list[Any], handle: str
) -> Sequence[Any]:
    from tilery._torch import library

    # A registered operator would answer with a tangent of zeros.
    unpack: Any = torch.autograd.forward_ad.unpack_dual
    if any(unpack(arguments[position]).tangent is not None for position in graph.arrays):
        raise RuntimeError(f"{graph.name}: forward-mode derivatives are not offered")
    if "torch.distributed.tensor" in sys.modules:
        from tilery._torch import sharding_rules  # noqa: F401
    results = library.run(graph, arguments, handle)
    return results if outs is None else library.copy_into(outs, results)
