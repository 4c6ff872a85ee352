"""The way round for an operator that cannot go straight to its kernel.

Inside a fused function it is recorded. Where PyTorch must see it, it is fused on its own.
"""

import functools
from collections.abc import Callable
from typing import Any

from tilery._core.operators import PlannedCall
from tilery._fuse import purity, recording
from tilery._fuse.fused import Fused, is_compiling
from tilery._fuse.settings import Launcher, Settings
from tilery._fuse.trace import PARAMETERS


@functools.cache
def fused_operator(name: str) -> Fused:
    """Takes one argument for each of the operator's parameters."""

    def step(*arguments: object) -> object:
        trace = recording.ACTIVE.get()
        assert trace is not None
        return trace.apply(name, *arguments)

    purity.COMPUTING.add(id(step))
    fused = Fused(step, name)
    fused.parameters = [parameter.name for parameter in PARAMETERS[name]]
    return fused


def detour_of(name: str) -> Callable[..., Any]:
    """Takes `out`, and then the operator's arguments."""

    def call(out: object, *arguments: object) -> Any:
        if is_compiling():
            from tilery._torch import compiler

            return compiler.deliver(compiler.call_operator(name, *arguments), out)
        return fused_operator(name).call(arguments, {}, out)

    return call


def planned_detour_of(name: str, planned: PlannedCall, settings: Settings) -> Callable[..., Any]:
    handle = settings.handle

    def call(out: object, *arguments: object) -> Any:
        if is_compiling():
            from tilery._torch import compiler

            return compiler.deliver(compiler.call_planned_operator(handle, name, *arguments), out)
        launcher = Launcher(
            lambda *_: [planned.call(out, *arguments)],
            lambda *_: settings.check(*arguments),
            settings,
        )
        return fused_operator(name).call(arguments, {}, out, launcher)

    return call
