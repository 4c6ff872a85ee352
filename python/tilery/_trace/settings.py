"""Settings: a plan's tuning and kernels, in a form that a compiled graph can name."""

import os
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tilery._core.operators import PlannedCall
from tilery._graph.graph import Graph

_MOST_PLANS = 64
_LIVING: weakref.WeakValueDictionary[str, "Settings"] = weakref.WeakValueDictionary()


class Settings:
    def __init__(
        self, make_plan: Callable[[Any, Sequence[object]], PlannedCall], is_default: bool
    ) -> None:
        self.make_plan = make_plan
        self.is_default = is_default
        self.check: Callable[..., None] = lambda *_: None
        """Takes arguments that have no memory, and raises unless the plan would take them."""
        # Random, so that a graph from another process never finds some other plan by it.
        self.handle = os.urandom(16).hex()
        self._plans: dict[tuple[object, ...], PlannedCall] = {}
        _LIVING[self.handle] = self

    def launch(self, graph: Graph, outs: Any, arguments: Sequence[Any]) -> list[Any]:
        """It takes any graph, and any tensors."""
        types = [
            (arguments[n].shape, arguments[n].dtype, arguments[n].device) for n in graph.arrays
        ]
        key = (graph, *types, *(type(arguments[n]) for n in graph.numbers))
        if (planned := self._plans.get(key)) is None:
            if len(self._plans) >= _MOST_PLANS:
                self._plans.clear()
            planned = self._plans[key] = self.make_plan(graph.function, arguments)
        return graph.function.call_planned(planned, outs, *arguments)


def settings_named(handle: str) -> Settings:
    if (settings := _LIVING.get(handle)) is None:
        raise RuntimeError(
            "this graph calls a plan with tune= or kernels= that no longer exists; such a graph "
            "runs only in the process that made the plan, and while the plan lives"
        )
    return settings


class Launcher(NamedTuple):
    """A plan's own way to run the forward pass. It keeps its planned dtypes under autocast."""

    launch: Callable[[Graph, Any, Sequence[Any]], list[Any]]
    """Takes the outs, or None, and the arguments."""
    check: Callable[[Graph, Sequence[Any]], None]
    """Raises as `launch` would, for tensors that go to the registered operator instead."""
    settings: Settings
