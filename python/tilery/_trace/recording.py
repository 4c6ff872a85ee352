"""Runs a function on tracers, and keeps what is needed to repeat the call without it."""

import gc
import inspect
import linecache
import traceback
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tilery import _foreign
from tilery._core.graph import Function
from tilery._core.operators import PlannedCall
from tilery._graph.builder import Value
from tilery._graph.graph import Graph
from tilery._graph.memory import View
from tilery._trace import aliases, trees
from tilery._trace.guards import Guard
from tilery._trace.launch import NewArray
from tilery._trace.libraries import library_of, support_for
from tilery._trace.number import ACTIVE, Formula, Number, Traced, concrete
from tilery._trace.trace import Trace, real
from tilery._trace.tracer import Tracer

Given = tuple[tuple[object, ...], dict[str, object]]
"""A call's arguments and options."""

_LIBRARIES = ("tilery", "torch", "numpy", "jax", "cupy")
_KEPT = (
    "the function kept one of its arrays somewhere, such as in an attribute or a global, and only "
    "a tensor can be given its values there; return the array, and store it outside the function"
)


class Result:
    """In what a function returned, the place of one of its graph's results."""

    def __init__(self, position: int) -> None:
        self.position = position


class Recording(NamedTuple):
    """python/bindings/trace/fast_path.cpp reads the fields up to `arrange` by their positions."""

    function: Function | None
    """The compiled graph, once the recording is kept. A graph with symbolic sizes never is."""
    plan: PlannedCall | None
    guards: list[Guard]
    constants: list[object]
    """The values of the pool's slots that follow the arguments' leaves."""
    formulas: list[Formula]
    slots: list[int]
    """Where the pool has each of the graph's arguments."""
    targets: list[int | NewArray]
    """Empty, unless the function updates an argument. Then it has an item for each result: the
    argument of the graph to write it to, or the array to make for it.
    """
    arrange: Callable[[Sequence[object]], Any] | None
    """From the graph's results to the function's. It is None if both are just one array."""
    graph: Graph
    returned: Any
    """What the function returned, with a Result in place of each array."""
    types: object
    """Keeps alive the classes whose addresses are in the recording's key."""


class Finished(NamedTuple):
    """What a call returned, when its trace had to run it."""

    returned: Any


def first_library(leaves: Sequence[Any]) -> str:
    """A trace follows the library of the first array."""
    kinds: list[Any] = [type(leaf) for leaf in leaves if trees.is_array(leaf)]
    return library_of(kinds[0]) if kinds else ""


def trace_named(library: str) -> type[Trace]:
    return support_for(library).TRACES[library] if library else Trace


def leaf_names(
    parameters: Sequence[str], arguments: Sequence[object], options: Mapping[str, object]
) -> Iterator[str]:
    labels = [*parameters, *(f"argument {n}" for n in range(len(parameters), len(arguments)))]
    for label, value in [*zip(labels, arguments, strict=False), *options.items()]:
        leaves = trees.leaves_of(value)
        if len(leaves) == 1 and leaves[0] is value:
            yield label
        else:
            yield from (f"{label}[{position}]" for position in range(len(leaves)))


def parameters_of(function: Callable[..., Any]) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return []
    return [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]


def record(
    function: Callable[..., Any],
    trace: Trace,
    given: Given,
    names: Iterator[str],
    is_closed: bool,
    specs: type | tuple[()] = (),
) -> Recording | Finished:
    """The trace's pool holds the leaves of `given`. Those of the class `specs` count as arrays."""
    token = ACTIVE.set(trace)
    try:
        return _Run(trace, is_closed, specs).record(function, given, names)
    except (TypeError, ValueError, IndexError, AttributeError, RuntimeError) as error:
        locate(error, trace.name)
        raise
    finally:
        ACTIVE.reset(token)
        trace.is_finished = True


class _Run:
    def __init__(self, trace: Trace, is_closed: bool, specs: type | tuple[()]) -> None:
        self._trace, self._is_closed, self._specs = trace, is_closed, specs
        self._leaves = list(trace.pool.values)
        self._copies = trees.Copies()
        self._tagged: list[Tracer] = []
        self._results: list[tuple[weakref.ref[Tracer], Value, NewArray]] = []

    def record(self, function: Any, given: Given, names: Iterator[str]) -> Recording | Finished:
        arguments, options = self._tracers_for(given, names)
        if not self._is_closed and self._trace.library in ("numpy", "cupy"):
            self._expose_aliases(function, trees.leaves_of((arguments, options)))
        with self._trace.running():
            # The list has the only reference, so that it can be dropped to find who else has one.
            returned = [function(*arguments, **options)]
        if not self._is_closed:
            self._tagged = list(filter(_is_tagged, trees.leaves_of((arguments, options))))
        del arguments, options
        with self._trace.paused():
            return self._conclude(returned)

    def _expose_aliases(self, function: Any, leaves: list[Any]) -> None:
        """The function may write to an argument's memory without going through its tracer."""
        tracers = [x for x in leaves if isinstance(x, Tracer) and trees.is_array(x._source)]
        roots = [function, *(x for x in leaves if not isinstance(x, Tracer))]
        found = aliases.reachable([x._source for x in tracers], roots)
        for tracer, is_reachable in zip(tracers, found, strict=True):
            tracer._is_exposed = is_reachable

    def _conclude(self, boxed: list[Any]) -> Recording | Finished:
        trace = self._trace
        fits = all(map(self._fits_graph, trees.leaves_of(boxed)))
        if not fits or self._tagged or trace.has_flushed or self._copies.changed():
            return self._finish(boxed)
        returned = trees.map_leaves(trace.lift, boxed.pop())
        leaves = trees.leaves_of(returned)
        if not trace.updated and not any(isinstance(x, Tracer) for x in leaves):
            raise TypeError(f"must return or update at least one array, got {returned!r}")

        updated = {id(root): position for position, root in enumerate(trace.updated)}
        count = sum(isinstance(x, Tracer) and id(x) not in updated for x in leaves)

        def mark(leaf: Any) -> Any:
            if not isinstance(leaf, Tracer):
                return concrete(leaf)
            if id(leaf) in updated:
                return Result(count + updated[id(leaf)])
            self._results.append((weakref.ref(leaf), trace.result_of(leaf), trace.new_array(leaf)))
            return Result(len(self._results) - 1)

        marked = trees.map_leaves(mark, returned)
        del leaves, returned
        self._copies = trees.Copies()
        # Only the function can be holding a tracer now, and a closed one has nowhere to keep it.
        if not self._is_closed and trace.is_planned and trace.live_tracers():
            gc.collect()
        if not self._is_closed and trace.live_tracers():
            return self._finish([trees.map_leaves(self._revive, marked)])
        return self._recording(marked)

    def _fits_graph(self, leaf: object) -> bool:
        """A real array, or an object that may hold tracers, is no part of any graph."""
        if isinstance(leaf, Tracer):
            self._trace.begin_step([leaf])
            return not leaf._user_attributes()
        if isinstance(leaf, Traced) or trees.is_constant(leaf) or trees.is_numpy_scalar(leaf):
            return True
        is_symbolic = type(leaf).__name__ in ("SymInt", "SymFloat", "SymBool", "Size")
        return is_symbolic or (self._trace.is_planned and trees.is_array(leaf))

    def _tracers_for(self, given: Given, names: Iterator[str]) -> Any:
        trace, slots = self._trace, iter(range(len(self._leaves)))
        first: dict[int, Tracer] = {}

        def replace(leaf: Any) -> object:
            _foreign.require_values(leaf)
            slot, name = next(slots), next(names)
            if isinstance(leaf, self._specs) or (trees.is_array(leaf) and trace.can_trace(leaf)):
                own = trace.argument(slot, name)
                # Only a function that is not closed can ask whether two arguments are one array.
                return own if self._is_closed else first.setdefault(id(leaf), own)
            if trees.is_array(leaf):
                trace.pool.is_reusable = trace.defers_updates = False
            elif self._is_closed and (type(leaf) is float or trees.is_numpy_scalar(leaf)):
                return Number(trace.pool, slot)
            return leaf

        arguments = self._copies.make(replace, given[0])
        options = {name: self._copies.make(replace, x) for name, x in given[1].items()}
        if self._copies.has_repeats:
            trace.pool.is_reusable = False
        return arguments, options

    def _revive(self, leaf: Any) -> Any:
        if type(leaf) is not Result:
            return leaf
        reference, value, _ = self._results[leaf.position]
        tracer = reference()
        return self._trace.wrap(View(value)) if tracer is None else tracer

    def _recording(self, returned: Any) -> Recording:
        trace = self._trace
        graph, sources = trace.finish_graph([value for _, value, _ in self._results])
        slots = list(map(trace.pool.slot_of, sources))
        targets: list[int | NewArray] = []
        if trace.updated:
            targets += [new for _, _, new in self._results]
            targets += [slots.index(root._slot.slot) for root in trace.updated if root._slot]
        is_single = type(returned) is Result and len(graph.results) == 1
        arrange = None if is_single else _arranger(returned, len(graph.results))
        constants = trace.pool.values[len(self._leaves) :]
        guards, types = list(trace.guards.values()), list(map(type, self._leaves))
        return Recording(
            None,
            None,
            guards,
            constants,
            trace.pool.formulas,
            slots,
            targets,
            arrange,
            graph,
            returned,
            types,
        )

    def _pass_attributes(self) -> None:
        for tracer in self._trace.live_tracers():
            for name, value in tracer._user_attributes().items():
                setattr(tracer._source, name, self._copies.restore(real, value))
                delattr(tracer, name)
        self._tagged.clear()

    def _finish(self, returned: list[Any]) -> Finished:
        """Runs what is left. The list has the only reference to what the function returned."""
        trace = self._trace
        self._results.clear()
        trace.flush("keeping an array, or returning one that was not computed from the arguments,")
        self._pass_attributes()
        reals = self._copies.restore(real, returned.pop())
        self._copies.write_back(real)
        self._copies = trees.Copies()
        kept = trace.live_tracers()
        trace.forget_tracers()
        if (moved := trace.give_values(kept)) is not None:
            return Finished(
                trees.map_leaves(lambda x: moved.get(id(x), x), reals) if moved else reals
            )
        references = list(map(weakref.ref, kept))
        del kept
        # A cycle of garbage may be all that holds them.
        gc.collect()
        if any(reference() is not None for reference in references):
            raise TypeError(_KEPT)
        return Finished(reals)


def _is_tagged(leaf: object) -> bool:
    return isinstance(leaf, Tracer) and bool(leaf._user_attributes())


def _arranger(returned: Any, count: int) -> Callable[[Sequence[object]], Any]:
    if type(returned) is tuple and [getattr(x, "position", None) for x in returned] == [
        *range(count)
    ]:
        return tuple
    return lambda results: trees.map_leaves(
        lambda x: results[x.position] if type(x) is Result else x, returned
    )


def locate(error: Exception, name: str) -> None:
    """Adds the function's name and the user's line to the message of a library's error."""
    if len(error.args) != 1 or not isinstance(message := error.args[0], str):
        return
    place = ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        file = frame.f_code.co_filename
        module = str(frame.f_globals.get("__name__", "tilery"))
        if module.partition(".")[0] not in _LIBRARIES:
            place = f"\n  at {file}:{line}: {linecache.getline(file, line).strip()}"
    error.args = (f"{name}: {message.removeprefix(f'{name}: ')}{place}",)
