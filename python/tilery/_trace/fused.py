"""What a fused function does with a call that the fast path could not take."""

import inspect
from collections.abc import Callable, Hashable
from typing import Any, NoReturn

from tilery._core.operators import PlannedCall
from tilery._core.trace import arguments_for, guards_hold, needs_slow_path, scan
from tilery._graph.builder import Builder
from tilery._graph.graph import Graph, ValueType, dtype_name
from tilery._trace import guards, recording, trees
from tilery._trace.launch import launch
from tilery._trace.libraries import support_for
from tilery._trace.number import ACTIVE, Traced
from tilery._trace.observer import RUNNERS
from tilery._trace.recording import Finished, Given, Recording, Result
from tilery._trace.replays import Replays
from tilery._trace.settings import Launcher
from tilery._trace.trace import OUTLIVED, Trace

_MOST_RECORDINGS = 256
_MOST_REBINDINGS = 16


class Fused:
    def __init__(self, function: Callable[..., Any], name: str = "") -> None:
        self.function = function
        self.name = name or str(getattr(function, "__name__", type(function).__name__))
        self.parameters = recording.parameters_of(function)
        self.has_own_out = _takes_out(function)
        self.recordings: dict[Hashable, Recording] = {}
        self.plans: dict[Graph, PlannedCall] = {}
        """Those that a plan of this function has made."""
        self._dependencies: guards.Dependencies | None = None
        self._rebindings = 0
        self._replays = Replays(function)

    def call(self, given: Given, out: object, plan: Launcher | None = None) -> Any:
        if (outer := ACTIVE.get()) is not None:
            return self._call_inside(outer, given, out, plan)
        leaves, key = scan(*given)
        is_watched = needs_slow_path(leaves)
        if is_watched and any(isinstance(leaf, Traced) for leaf in leaves):
            raise ValueError(f"{self.name}: {OUTLIVED}")
        if key is not None and (is_watched or (plan and not self.plans)):
            key = (key, plan is None, is_watched and support_for("torch").autocasting())

        found = self.recordings.get(key)
        arguments: list[Any] | None
        if found is None and out is None and (replay := self._replays.find(key, leaves)):
            found, arguments = replay
        elif found is None or (arguments := arguments_for(found, leaves)) is None:
            made, arguments = self._record(given, leaves, key, out, plan is not None, is_watched)
            if isinstance(made, Finished):
                return made.returned if out is None else _copy_into(self.name, made.returned, out)
            found = made
        results = self._launch(found, arguments, out, plan)
        return results[0] if found.arrange is None else found.arrange(results)

    def is_closed(self) -> bool:
        known = self._dependencies
        if known is not None and known.is_closed and not guards_hold(known.guards):
            self.recordings.clear()
            self._rebindings += 1
            known = None
        if known is None:
            # Examining the code costs more than tracing it, so a restless function counts as open.
            is_restless = self._rebindings > _MOST_REBINDINGS
            known = self._dependencies = guards.Dependencies(self if is_restless else self.function)
        return known.is_closed

    def _call_inside(self, outer: Trace, given: Given, out: object, plan: Launcher | None) -> Any:
        # Given no tracer, the function may still reach one, unless it is closed.
        if (
            any(isinstance(x, Traced) for x in trees.leaves_of((given, out)))
            or not self.is_closed()
        ):
            if out is not None:
                raise ValueError("out belongs to the call of a fused function, and not inside it")
            return self.function(*given[0], **given[1])
        outer.before_real_call(
            trees.leaves_of(out)
            if id(self.function) in guards.PURE
            else trees.leaves_of((given, out))
        )
        with outer.paused():
            return self.call(given, out, plan)

    def _launch(self, found: Recording, arguments: list[Any], out: object, plan: Any) -> Any:
        outs: list[Any] | None = None
        if out is not None:
            outs = trees.outs_for(found.returned, out, lambda leaf: type(leaf) is Result)
        if not found.targets:
            return launch(found.graph, outs, arguments, plan)
        targets = [arguments[x] if isinstance(x, int) else x for x in found.targets]
        if outs is not None:
            places = [x.position for x in trees.leaves_of(found.returned) if type(x) is Result]
            if len(outs) != len(places) or any(isinstance(found.targets[n], int) for n in places):
                raise ValueError(
                    f"{self.name}: out must hold an array for each result, and no result may be "
                    "an argument that the function updates"
                )
            targets[: len(outs)] = outs
        return launch(found.graph, targets, arguments, plan, updates=out is None)

    def _record(
        self,
        given: Given,
        leaves: list[Any],
        key: Hashable,
        out: object,
        is_planned: bool,
        is_watched: bool,
    ) -> tuple[Recording | Finished, list[Any]]:
        trace = recording.trace_named(recording.first_library(leaves))(
            self.name, leaves, is_planned
        )
        known = self._guards_for(trace) if key is not None else None
        trace.defers_updates = known is not None and not is_watched
        names = recording.leaf_names(self.parameters, *given)

        def record(function: Callable[..., Any]) -> Recording | Finished:
            return recording.record(function, trace, given, names, known is not None)

        may_replay = known is None and key is not None and out is None and trace.library == "torch"
        if may_replay and self._replays.is_due():
            made = self._replays.observe(key, leaves, trace, record)
        else:
            made = record(self.function)
        if isinstance(made, Finished):
            return made, []
        if known is not None and trace.pool.is_reusable:
            if len(self.recordings) >= _MOST_RECORDINGS:
                self.recordings.clear()
            planned = self.plans.get(made.graph)
            made = made._replace(
                function=made.graph.function, guards=known + made.guards, plan=planned
            )
            # Without its plan, the fast path would run the graph with default settings.
            if planned is not None or not self.plans:
                self.recordings[key] = made
        return made, [trace.pool.values[slot] for slot in made.slots]

    def _guards_for(self, trace: Trace) -> list[guards.Guard] | None:
        """None unless the function is closed, along with the methods that it calls on arrays."""
        if not self.is_closed() or self._dependencies is None:
            return None
        methods = self._dependencies.guards_on(trace.array_class) if trace.array_class else []
        return None if methods is None else self._dependencies.guards + methods


RUNNERS.add(Fused._call_inside.__code__)


def _copy_into(name: str, returned: Any, out: object) -> Any:
    arrays = [x for x in trees.leaves_of(returned) if trees.is_array(x)]
    builder = Builder()
    inputs = [builder.input(x, ValueType(x.shape, dtype_name(x.dtype)), "a result") for x in arrays]
    outs = trees.outs_for(returned, out, trees.is_array)
    filled = iter(launch(builder.finish(name, inputs).graph, outs, arrays))
    return trees.map_leaves(lambda x: next(filled) if trees.is_array(x) else x, returned)


def _takes_out(function: Callable[..., Any]) -> bool:
    """An operator's own `out` means what a fused function's does."""
    code = getattr(function := inspect.unwrap(function), "__code__", None)
    if code is None or id(function) in guards.PURE:
        return False
    return "out" in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]


def refuse_out(name: str) -> NoReturn:
    raise TypeError(
        f"{name}: out= says where a fused function's results go, but this function has a "
        "parameter of that name; rename it, or pass it by position"
    )
