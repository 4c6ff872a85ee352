"""Trace: one run of a function on tracers.

Their arithmetic goes into a graph, and is not done until it is needed. Usually that is once the
function has returned. But a call that no graph can express needs real arrays, so the trace is then
flushed: the graph so far is run for the tracers that are still alive, and a new one is begun.
"""

import contextlib
import functools
import itertools
import math
import operator
import random
import weakref
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tilery import _foreign
from tilery._core.trace import overlaps
from tilery._graph import copies, ops
from tilery._graph.builder import (
    SEED,
    Builder,
    TooLargeError,
    UnsupportedError,
    Value,
    kind_of_number,
    number_type,
)
from tilery._graph.graph import ROWS, Graph, ValueType, dtype_name
from tilery._graph.memory import View
from tilery._trace import indexing, trees
from tilery._trace.guards import Guard
from tilery._trace.launch import NewArray, launch
from tilery._trace.libraries import library_of, overrides_library
from tilery._trace.number import ACTIVE, Pool, Slot, concrete
from tilery._trace.tracer import ARITHMETIC, OPERATORS, Function, Origin, Tracer

OUTLIVED = "a value from inside a fused function is valid only during that call"
_REFUSALS = (TypeError, ValueError, IndexError, OverflowError)


class Trace:
    """Each array library has a subclass."""

    library = ""
    tracer_type = Tracer
    sets_strides = False
    """Whether each result gets its tracer's strides, rather than those that the planner likes."""
    array_class: type | None = None
    """The library's class of arrays, if a user can replace its methods."""

    def __init__(self, name: str, leaves: Sequence[object], is_planned: bool = False) -> None:
        self.name = name
        self.pool = Pool(leaves)
        self.builder = self.new_builder()
        self.is_planned = is_planned
        """A plan is one graph, so its trace cannot be flushed."""
        self.defers_updates = False
        """Whether an argument's memory can be read through its tracer alone."""
        self.guards: dict[object, Guard] = {}
        """For the library's settings that the graph depends on."""
        self.updated: list[Tracer] = []
        """The real arrays whose new values are in the graph."""
        self.has_flushed = False
        self.is_finished = False
        self.device: Any = None
        self.array_type: type | None = None
        self._tracers: list[weakref.ref[Tracer]] = []
        self._snapshots: dict[int, tuple[Any, View]] = {}
        self._leaf_count = len(leaves)

    # What a library may do in its own way.

    def new_builder(self) -> Builder:
        builder = Builder()
        builder.seed_type = number_type(0)
        return builder

    def seed_maker(self) -> Function:
        """What draws the seed of each run of the graph, from the library's own generator."""
        return functools.partial(random.getrandbits, 63)

    def running(self) -> contextlib.AbstractContextManager[object]:
        """The function runs inside this."""
        return contextlib.nullcontext()

    def can_trace(self, array: Any) -> bool:
        """Whether a tracer would act as the array does. Any other is left to compute for itself."""
        if library_of(type(array)) != self.library or overrides_library(type(array)):  # type: ignore[arg-type]
            return False
        try:
            dtype_name(array.dtype)
        except (TypeError, ValueError):
            return False
        return True

    def type_of(self, array: Any) -> ValueType:
        return ValueType(tuple(array.shape), dtype_name(array.dtype))

    def wrap(self, view: View, operands: Sequence[Any] = ()) -> Tracer:
        """The tracer for a result of some operands."""
        tracer = self.new_tracer(view.read().dtype)
        tracer._view, tracer._type = view, self.builder.types[view.read().index]
        return tracer

    def result_of(self, tracer: Tracer) -> Value:
        return self.view_of(tracer).read()

    def new_array(self, tracer: Tracer) -> NewArray:
        shape = tracer._type.shape
        return (
            shape,
            tuple(math.prod(shape[n + 1 :]) for n in range(len(shape))),
            tracer._type.dtype,
        )

    def run(self, graph: Graph, outs: Any, arguments: list[Any], roots: Sequence[Tracer]) -> Any:
        return launch(graph, outs, arguments, updates=outs is not None)

    def begin_step(self, operands: Sequence[Any]) -> None:
        """Comes before the operands of each call are read, and may flush."""

    def end_step(self, value: Value) -> Value:
        return value

    def check(self) -> None:
        """Raises if the graph would not mean what the function did."""

    def before_real_call(self, written: Sequence[Any]) -> None:
        """Comes before a call on real arrays alone, which may write to those among `written`."""
        if any(x is each._source for each in self.live_tracers() for x in written if x is not None):
            self.flush("writing to an argument under another name")

    def note_captured(self, array: Any) -> None:
        """The function has found this array for itself, and may find another in the next call."""
        self.pool.is_reusable = False

    def prepare(self, name: str, arguments: Sequence[Any]) -> Sequence[Any]:
        """The arguments, as one of tilery's operators is to get them."""
        return arguments

    def give_values(self, kept: Sequence[Tracer]) -> dict[int, Any] | None:
        """Turns the very tracers that the function kept into their real arrays, or returns None if
        the library does not allow that. It maps the id of each array that moved to its new object.
        """
        return None if kept else {}

    # Tracers, and their values.

    def new_tracer(self, dtype: str) -> Tracer:
        return self.register(self.tracer_type())

    def register(self, tracer: Tracer) -> Tracer:
        tracer._trace = self
        self._tracers.append(weakref.ref(tracer))
        return tracer

    def tracer_for(self, array: Any) -> Tracer:
        tracer = self.new_tracer(dtype_name(array.dtype))
        tracer._adopt(array)
        return tracer

    def argument(self, slot: int, name: str) -> Tracer:
        tracer = self.tracer_for(array := self.pool.values[slot])
        tracer._name, tracer._slot = name, Slot(self.pool, slot)
        if self.array_type is None:
            self.array_type, self.device = type(array), getattr(array, "device", None)
        return tracer

    def lift(self, value: Any) -> Any:
        """A tracer for an array that the function found for itself. Anything else is kept."""
        if not trees.is_array(value) or not self.can_trace(value):
            return value
        self.note_captured(value)
        tracer = self.tracer_for(value)
        tracer._is_exposed = self.library != "torch" and not _foreign.is_immutable(value)
        return tracer

    def view_of(self, tracer: Tracer) -> View:
        if tracer._trace is not self or self.is_finished:
            raise ValueError(OUTLIVED)
        if tracer._is_exposed:
            return self.snapshot(tracer._source)
        if tracer._view is None:
            index = self.input(tracer._source, tracer._slot, tracer._type, tracer._name)
            tracer._view = View(Value(self.builder, index))
        return tracer._view

    def input(self, array: Any, slot: Slot | None, kind: ValueType, name: str) -> int:
        return self.builder.input(slot or array, kind, name)

    def read(self, operand: Any) -> Any:
        """The Value of a tracer or an array. Anything else is kept."""
        if isinstance(operand, Tracer):
            return self.view_of(operand).read()
        if not trees.is_array(operand):
            return operand
        self.note_captured(operand)
        return self.snapshot(operand).read()

    def snapshot(self, array: Any) -> View:
        """A kernel reads the array later, when the function may have written to it. So it reads a
        copy, which serves each use that finds the same values.
        """
        if _foreign.is_immutable(array):
            copy = array
        elif library_of(type(array)) == "numpy":  # type: ignore[arg-type]
            copy = _foreign.native_copy(array)
            old, view = self._snapshots.get(id(array), (copy, None))
            if view and (old.shape, old.dtype, old.tobytes()) == (
                copy.shape,
                copy.dtype,
                copy.tobytes(),
            ):
                return view
        else:
            copy = (getattr(array, "clone", None) or getattr(array, "copy", lambda: array))()
        index = self.input(copy, None, self.type_of(copy), Tracer._name)
        self._snapshots[id(array)] = copy, (view := View(Value(self.builder, index)))
        return view

    def read_all(self, given: Any) -> Any:
        """Tracers are read first, since a graph's results are of its first array's library."""
        leaves = trees.leaves_of(given)
        self.begin_step(leaves)
        for leaf in leaves:
            if isinstance(leaf, Tracer) and not leaf._is_exposed:
                self.view_of(leaf)
        return trees.map_leaves(self.read, given)

    def live_tracers(self) -> list[Tracer]:
        return [tracer for reference in self._tracers if (tracer := reference()) is not None]

    def forget_tracers(self) -> None:
        self._tracers.clear()

    # Calls.

    def apply(self, name: str, *arguments: Any) -> Any:
        """Records one of tilery's operators. There is one argument for each of its parameters."""
        values = self.prepare(name, self.read_all(arguments))
        value = self.builder.apply(name, *values)
        operands = [name, *trees.leaves_of(arguments)]
        results = (value,) if ROWS[name].results == 1 else value.results()
        made = tuple(self.wrap(View(self.end_step(result)), operands) for result in results)
        return made[0] if len(made) == 1 else made

    def apply_python(self, method: str, operands: Sequence[Any]) -> Any:
        """Records the Python operator whose special method has that name."""
        function = getattr(operator, f"__{method}__")
        if method == "getitem":
            return self.translate(function, indexing.index, operands)
        if method == "setitem":
            return self._assign(*operands)
        in_place = method[0] == "i" and method[1:] in ARITHMETIC
        translation = self.translation_of(OPERATORS[method[1:] if in_place else method])
        return self.translate(
            function, translation, operands, {}, operands[0] if in_place else None
        )

    def translation_of(self, name: str) -> Function:
        """What a Python operator means, given the name of tilery's."""
        return lambda *operands: getattr(ops, name)(*operands)

    def translate(
        self,
        function: Function,
        translation: Function,
        arguments: Sequence[Any],
        options: Mapping[str, Any] = {},
        target: Any = None,
    ) -> Any:
        """Records `function` as the `translation` of Values, or else leaves it to its library.

        The result is written to `target`, if there is one, which may be the option `out`.
        """
        try:
            named = {name: value for name, value in options.items() if name != "out"}
            if not all(map(self.can_read, trees.leaves_of((arguments, named)))):
                raise UnsupportedError("a call on an array that has arithmetic of its own")
            values, named = self.read_all((tuple(arguments), named))
            result = translation(*values, **named)
            if target is not None:
                written = self.write(self.lift(target), self.end_step(self.fitted(result, target)))
        except TooLargeError:
            raise
        except _REFUSALS as error:
            return self.fall_back(function, arguments, options, error)
        if target is not None:
            self.settle(written)
            return target
        positions = itertools.count()

        def wrap(value: Any) -> Any:
            position = next(positions)
            if type(value) is not Value:
                return value
            value, first = self.end_step(value), arguments[0]
            view = self.view_of(first).derive(value) if isinstance(first, Tracer) else None
            if view is None:
                return self.wrap(View(value), trees.leaves_of(arguments))
            return self.wrap_view(view, Origin(function, arguments, options, first, position))

        return trees.map_leaves(wrap, result)

    def wrap_view(self, view: View, origin: Origin) -> Any:
        if origin.parent._is_exposed:
            return self.lift(self.remake(origin))
        tracer = self.wrap(view, [origin.parent])
        tracer._origin = origin
        return tracer

    def can_read(self, value: object) -> bool:
        return not trees.is_array(value) or self.can_trace(value)

    def fitted(self, value: Value, target: Any) -> Value:
        """The value as `out=` or an operator such as += stores it."""
        shape, dtype, _ = target._type if isinstance(target, Tracer) else self.type_of(target)
        if value.shape != shape or _kind(value.dtype) > _kind(dtype):
            raise UnsupportedError(f"putting {value.dtype} {value.shape} into {dtype} {shape}")
        return value.to(dtype)

    def _assign(self, x: Tracer, key: Any, value: Any) -> None:
        try:
            if not all(map(self.can_read, trees.leaves_of((key, value)))):
                raise UnsupportedError("assigning an array of another library")
            whole, where, source = self.read_all((x, key, value))
            if indexing.is_basic(where):
                part = self.view_of(x).derive(indexing.index(whole, where))
                assert part is not None
                root = self.write(x, indexing.assigned(part.read(), source), part)
            elif type(where) is Value and (where.dtype, where.shape) == ("bool", whole.shape):
                element = indexing.assigned(self.builder.full((), 0, whole.dtype), source)
                root = self.write(x, ops.where(where, element, whole))
            elif type(where) is Value and whole.ndim > 0:
                entries = indexing.assigned(indexing.index(whole, where), source)
                root = self.write(x, copies.put_at(whole, where, entries, 0))
            else:
                raise UnsupportedError("assigning at several arrays of indices")
        except TooLargeError:
            raise
        except _REFUSALS as error:
            self.fall_back(operator.setitem, (x, key, value), {}, error)
        else:
            self.settle(root)

    # Writes.

    def write(self, target: Any, value: Value, part: View | None = None) -> Tracer:
        """Writes to the tracer or to a part of it, and returns the tracer of the whole memory.
        Call `settle` with that, once the call's results have their tracers.
        """
        if not isinstance(target, Tracer):
            raise UnsupportedError("writing to an array of another library")
        root = target
        while root._origin is not None:
            root = root._origin.parent
        if root._source is not None:
            self.require_writable(root._source)
            if self.is_planned and not self.can_defer(root):
                raise UnsupportedError("updating an array that the function may reach in two ways")
        view = part or self.view_of(target)
        view.write(value)
        if root._source is not None and not any(root is each for each in self.updated):
            root._view = View(view.memory.value, view.memory)
            self.updated.append(root)
        return root

    def require_writable(self, array: Any) -> None:
        if _foreign.is_immutable(array) or not getattr(getattr(array, "flags", 0), "writeable", 1):
            raise UnsupportedError("writing to a read-only array")

    def settle(self, root: Tracer) -> None:
        if root._source is not None and not self.can_defer(root):
            self.flush()

    def can_defer(self, root: Tracer) -> bool:
        if not self.defers_updates or self.has_flushed or root._slot is None:
            return False
        leaves = self.pool.values[: self._leaf_count]
        return not trees.is_array(root._source) or not overlaps(root._source, leaves)

    # Real arrays.

    def finish_graph(self, results: Sequence[Value]) -> tuple[Graph, list[Any]]:
        """The graph of those results and then of the updates, and its arguments or their Slots."""
        self.check()
        values = [*results, *(root._view.memory.value for root in self.updated if root._view)]
        slots = {id(root._slot) for root in self.updated}
        kept = (
            [n for n, source in enumerate(self.builder.sources) if id(source) in slots]
            if slots
            else []
        )
        graph, sources, _ = self.builder.finish(self.name, [x.index for x in values], [0, *kept])
        if SEED in graph.names:
            with self.paused():
                sources[graph.names.index(SEED)] = self.pool.formula(self.seed_maker(), [])
        for position in graph.numbers:
            cls = sources[position].__class__
            if cls not in (float, int, bool) and cls.__module__ != "torch":
                sources[position] = self.pool.formula(kind_of_number(cls), [sources[position]])  # type: ignore[arg-type]
        return graph, sources

    def flush(self, reason: object = "a call") -> None:
        """Gives each live tracer its real array."""
        if self.is_planned:
            if isinstance(reason, Exception) and not isinstance(reason, UnsupportedError):
                raise reason
            raise TypeError(f"{reason} needs real arrays, so it cannot be part of a plan")
        self.pool.is_reusable, self.has_flushed = False, True
        live = self.live_tracers()
        roots = [each for each in live if each._source is None and each._origin is None]
        made = []
        if roots or self.updated:
            graph, sources = self.finish_graph(list(map(self.result_of, roots)))
            arguments = [x.peek() if isinstance(x, Slot) else x for x in sources]
            targets = [root._source for root in self.updated]
            outs = [*map(self.new_array, roots), *targets] if targets or self.sets_strides else None
            with self.paused():
                made = self.run(graph, outs, arguments, roots)
        self.builder, self.updated = self.new_builder(), []
        self._snapshots.clear()
        self._tracers = list(map(weakref.ref, live))
        with self.paused():
            for root, array in zip(roots, made, strict=False):
                root._adopt(array)
            for tracer in live:
                tracer._view = None
                if tracer._origin is not None:
                    tracer._adopt(self.remake(tracer._origin))

    def remake(self, origin: Origin) -> Any:
        arguments, options = trees.map_leaves(real, (tuple(origin.arguments), dict(origin.options)))
        return trees.leaves_of(self.call_real(origin.function, arguments, options))[origin.position]

    def call_real(self, function: Function, arguments: Any, options: Any) -> Any:
        return function(*arguments, **options)

    def make_real(self, tracers: Sequence[Tracer], reason: object) -> None:
        """Comes before their library runs a call on them."""
        self.flush(reason)

    def fall_back(
        self, function: Function, arguments: Any, options: Mapping[str, Any], reason: object = None
    ) -> Any:
        """Runs a call in its own library, between kernels."""
        given = (tuple(arguments), dict(options))
        tracers = [x for x in trees.leaves_of(given) if isinstance(x, Tracer)]
        if self.is_finished or any(x._trace is not self for x in tracers):
            raise ValueError(OUTLIVED)
        self.check()
        self.make_real(tracers, reason or getattr(function, "__name__", "a call"))
        arguments, options = trees.map_leaves(real, given)
        with self.paused():
            result = self.call_real(function, arguments, options)
            # The call may have changed an array's shape in place.
            for tracer in tracers:
                tracer._adopt(tracer._source)
            known = {id(x._source): x for x in tracers}
            return trees.map_leaves(
                lambda x: known[id(x)] if id(x) in known else self.adopt(x), result
            )

    def adopt(self, result: Any) -> Any:
        """What the function gets for one of the results of a call that its library ran."""
        tracer = self.lift(result)
        if tracer is not result and tracer._is_exposed:
            tracer._is_exposed = any(x._is_exposed for x in self.live_tracers() if x is not tracer)
        return tracer

    def expose(self, tracer: Tracer) -> Any:
        """The real array, for the function to keep."""
        if not self.is_finished:
            self.flush("converting to an ndarray")
            for each in self.live_tracers():
                each._is_exposed = self.library != "torch" and not _foreign.is_immutable(
                    each._source
                )
        if tracer._source is None:
            raise ValueError(OUTLIVED)
        return tracer._source

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        token = ACTIVE.set(None)
        try:
            yield
        finally:
            ACTIVE.reset(token)


def real(value: Any) -> Any:
    """The array or the number behind a tracer of a flushed trace. Anything else is kept."""
    if isinstance(value, Tracer):
        return value._source
    if type(value) is slice:
        return slice(*map(real, (value.start, value.stop, value.step)))
    return concrete(value)


def _kind(dtype: str) -> int:
    """NumPy casts a result in place only to a dtype of the same kind or a later one."""
    return 3 if "float" in dtype else 0 if dtype == "bool" else 1 if dtype[0] == "u" else 2
