"""The slow path of an operator that cannot go straight to its kernel.

Inside a fused function it is recorded. Where PyTorch must see it, it is fused on its own.
"""

import functools
from typing import Any

from tilery._graph.graph import PARAMETERS
from tilery._trace import guards
from tilery._trace.fused import Fused
from tilery._trace.number import ACTIVE


@functools.cache
def fused_operator(name: str) -> Fused:
    """It takes one argument for each of the operator's parameters."""

    def step(*arguments: object) -> Any:
        return ACTIVE.get().apply(name, *arguments)

    guards.PURE.add(id(step))
    fused = Fused(step, name)
    fused.parameters = [parameter.name for parameter in PARAMETERS[name]]
    return fused
