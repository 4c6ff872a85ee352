"""Runs a function on stand-ins, and keeps what is needed to repeat the call without it."""

import contextvars
import dataclasses
import inspect
import linecache
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from tilery import _foreign
from tilery._fuse import trees
from tilery._fuse.number import Number, concrete
from tilery._fuse.program import Program
from tilery._fuse.purity import Watch
from tilery._fuse.trace import Formula, Trace, is_numpy_scalar
from tilery._fuse.tracer import Tracer

ACTIVE: contextvars.ContextVar[Trace | None] = contextvars.ContextVar("trace", default=None)

_RESULT = object()
_PASSED_ON = (type(None), int, float, str, tuple)
_LIBRARIES = ("tilery", "torch", "numpy", "jax", "cupy")


@dataclasses.dataclass(slots=True)
class Recording:
    program: Program
    extras: list[object]
    """The slots that follow the arguments' leaves."""
    formulas: list[Formula]
    returned: Any
    """What the function returned, with a mark in place of each array."""
    is_flat: bool
    watches: list[Watch] | None = None
    """What must hold for it to serve another call, if it can."""

    @property
    def is_single(self) -> bool:
        return self.returned is _RESULT

    def pool(self, leaves: list[Any]) -> list[Any]:
        pool = leaves + self.extras
        for slot, function, operands in self.formulas:
            pool[slot] = function(*[pool[operand] for operand in operands])
        return pool

    def outs(self, out: object) -> list[Any]:
        return trees.outs_for(self.returned, out, lambda leaf: leaf is _RESULT)

    def arrange(self, results: Sequence[object]) -> Any:
        if self.returned is _RESULT:
            return results[0]
        if self.is_flat:
            return tuple(results)
        arrays = iter(results)
        return trees.map_leaves(lambda x: next(arrays) if x is _RESULT else x, self.returned)


def dialect_of(leaves: Sequence[object]) -> type[Tracer]:
    """Python's operators and an array's methods follow the library of the first array."""
    for leaf in filter(trees.is_array, leaves):
        libraries = {kind.__module__.partition(".")[0] for kind in type(leaf).__mro__}
        if "torch" in libraries:
            return dialect_named("torch")
        if known := libraries & {"numpy", "cupy"}:
            return dialect_named(known.pop())
        return dialect_named("jax" if libraries & {"jax", "jaxlib"} else "")
    return Tracer


def dialect_named(library: str) -> type[Tracer]:
    if library not in sys.modules:
        return Tracer
    if library == "torch":
        from tilery._fuse.torch_tracer import TorchTracer

        return TorchTracer
    from tilery._fuse.numpy_tracer import CupyTracer, JaxTracer, NumpyTracer

    return {"jax": JaxTracer, "cupy": CupyTracer}.get(library, NumpyTracer)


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
    name: str,
    function: Callable[..., Any],
    trace: Trace,
    given: tuple[Sequence[object], Mapping[str, object]],
    names: Iterator[str],
    is_array: Callable[[object], bool] = trees.is_array,
    shares: bool = False,
) -> Recording:
    """The trace's pool holds the leaves of `given`, which is the arguments and the options.

    With `shares`, an array that is given twice has one stand-in.
    """
    first: dict[int, Tracer] = {}
    count = len(trace.pool)
    slots = iter(range(count))

    def stand_in(leaf: object) -> object:
        _foreign.require_values(leaf)
        slot, label = next(slots), next(names)
        if is_array(leaf):
            own = trace.array(slot, label)
            return first.setdefault(id(leaf), own) if shares else own
        return Number(trace, slot) if type(leaf) is float or is_numpy_scalar(leaf) else leaf

    results: list[int] = []

    def mark(leaf: object) -> object:
        if not isinstance(leaf := trace.lift(leaf), Tracer):
            if not (isinstance(leaf, _PASSED_ON) or trace.is_number(leaf) or trees.is_dtype(leaf)):
                raise TypeError(f"may return arrays in tuples, lists and dicts, got {leaf!r}")
            return concrete(leaf)
        results.append(trace.value_of(leaf))
        return _RESULT

    token = ACTIVE.set(trace)
    try:
        arguments, options = trees.map_leaves(stand_in, given)
        returned = trees.map_leaves(mark, function(*arguments, **options))
        trace.captures.require_unchanged()
        if trace.state:
            trace.state.check()
        if not results:
            raise TypeError(f"must return at least one array, got {returned!r}")
    except (TypeError, ValueError, IndexError, AttributeError, RuntimeError) as error:
        _locate(error, name)
        raise
    finally:
        ACTIVE.reset(token)
        trace.finished = True
    is_flat = type(returned) is tuple and all(item is _RESULT for item in returned)
    program = trace.program(name, results)
    return Recording(program, trace.pool[count:], trace.formulas, returned, is_flat)


def _locate(error: Exception, name: str) -> None:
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
