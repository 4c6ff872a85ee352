"""What a plan of a fused function does with each call."""

import functools
import sys
from collections.abc import Sequence
from typing import Any

from tilery._foreign import DLPACK_GPUS
from tilery._graph.graph import Graph, dtype_name
from tilery._trace import recording, trees
from tilery._trace.fused import Fused
from tilery._trace.recording import Given, Recording
from tilery._trace.settings import Launcher, Settings
from tilery._trace.trace import Trace
from tilery._trace.tracer import Tracer

_MOST_VARIANTS = 64


class PlannedFunction:
    """The function is followed as in any call, so a plan freezes nothing either. A call that
    records another graph, on the planned arrays, gets a plan of its own with the same settings.
    """

    def __init__(
        self, fused: Fused, given: Given, spec: type, settings: Settings, library: str
    ) -> None:
        def is_array(leaf: object) -> bool:
            return isinstance(leaf, spec) or trees.is_array(leaf)

        self.fused = fused
        self.settings = settings
        self.launcher = Launcher(self._launch, self._check, settings)
        self.defaults = {
            name: value
            for name, value in given[1].items()
            if not any(map(is_array, trees.leaves_of(value)))
        }
        leaves = trees.leaves_of(given)
        kinds = [recording.trace_named(library)]
        if kinds == [Trace]:
            # A Spec belongs to no library, so take the first whose methods the function uses.
            kinds += [
                recording.trace_named(name) for name in ("torch", "numpy") if name in sys.modules
            ]
        for kind in kinds:
            names = recording.leaf_names(fused.parameters, *given)
            trace = kind(fused.name, leaves, is_planned=True)
            trace.defers_updates = is_closed = fused.is_closed()
            try:
                made = recording.record(fused.function, trace, given, names, is_closed, spec)
                break
            except (AttributeError, TypeError):
                if kind is kinds[-1]:
                    raise
        assert isinstance(made, Recording)
        arguments = [trace.pool.values[slot] for slot in made.slots]
        self.planned = settings.make_plan(made.graph.function, arguments)
        self._arrays = _arrays_of(made.graph, arguments)
        fused.plans[made.graph] = self.planned
        settings.check = functools.partial(_check_given, fused.name, self._arrays)

    def _check(self, graph: Graph, arguments: Sequence[Any]) -> None:
        _require_same(graph.name, self._arrays, _arrays_of(graph, arguments))

    def _launch(self, graph: Graph, outs: Any, arguments: Sequence[Any]) -> list[Any]:
        variants = self.fused.plans
        if (planned := variants.get(graph)) is None:
            self._check(graph, arguments)
            planned = self.settings.make_plan(graph.function, arguments)
            if planned.outputs != self.planned.outputs:
                raise TypeError(
                    f"{graph.name}: the results were planned as {self.planned.outputs}, but this "
                    f"call makes them {planned.outputs}; a Spec has no library's rules, so plan "
                    "with an array"
                )
            if len(variants) >= _MOST_VARIANTS:
                variants.clear()
                self.fused.recordings.clear()
            variants[graph] = planned
        return graph.function.call_planned(planned, outs, *arguments)


def _require_same(function: str, planned: dict[str, str], given: dict[str, str]) -> None:
    # An array that a graph does not read is no argument of it.
    for name in planned:
        if name in given and planned[name] != given[name]:
            raise ValueError(
                f"{function}: {name} was planned as {planned[name]}, got {given[name]}"
            )


def _check_given(
    function: str, planned: dict[str, str], names: Sequence[str], *arrays: object
) -> None:
    _require_same(function, planned, dict(zip(names, map(_summary, arrays), strict=True)))


def _arrays_of(graph: Graph, arguments: Sequence[Any]) -> dict[str, str]:
    named = ((graph.names[n], arguments[n]) for n in graph.arrays)
    return {name: _summary(array) for name, array in named if name != Tracer._name}


def _summary(array: Any) -> str:
    # int() makes torch.compile guard a symbolic size.
    return f"{dtype_name(array.dtype)} {tuple(map(int, array.shape))} on {device_name(array)}"


def device_name(array: Any) -> str:
    if isinstance(array.device, str) or type(array.device).__module__ == "torch":
        return str(array.device)
    kind, index = array.__dlpack_device__()
    return f"cuda:{index}" if kind in DLPACK_GPUS else "cpu"
