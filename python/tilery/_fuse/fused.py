"""`fuse`, and what its functions do with each call: find or make a recording, and run it."""

import functools
import inspect
import sys
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

from tilery._core.fuse import Function, needs_detour, shortcut_key, take_shortcut
from tilery._core.operators import PlannedCall
from tilery._fuse import purity, recording, trees
from tilery._fuse.number import Traced
from tilery._fuse.program import Program
from tilery._fuse.recording import Recording
from tilery._fuse.settings import Launcher
from tilery._fuse.trace import OUTLIVED, Formula, Trace

_MOST_RECORDINGS = 256
_MOST_REBINDINGS = 16


def _is_compiling() -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and torch.compiler.is_dynamo_compiling()


# Whether torch.compile is reading this code, rather than running it. Every call asks.
is_compiling: Callable[[], bool] = getattr(
    sys.modules.get("torch.compiler"), "is_dynamo_compiling", _is_compiling
)


class Shortcut(NamedTuple):
    """What python/bindings/fuse/shortcut.cpp reads, by position, to repeat a call."""

    function: Function
    plan: PlannedCall | None
    watches: list[purity.Watch]
    extras: list[object]
    formulas: list[Formula]
    arrange: Callable[[Sequence[object]], Any] | None
    """None if the function returns one array."""
    types: object
    """Keeps alive those whose addresses are in the key."""


class Fused:
    def __init__(self, function: Callable[..., Any], name: str = "") -> None:
        self.function = function
        self.name = name or str(getattr(function, "__name__", type(function).__name__))
        self.parameters = recording.parameters_of(function)
        self.has_own_out = _takes_out(function)
        self.shortcuts: dict[bytes, Shortcut] = {}
        self.plans: dict[Program, PlannedCall] = {}
        """Those that a plan of this function has made."""
        self._recordings: dict[tuple[object, ...], Recording] = {}
        self._watches: list[purity.Watch] | None = None
        self._examined = False
        self._rebindings = 0

    def call(
        self,
        arguments: Sequence[object],
        options: Mapping[str, object],
        out: object,
        plan: Launcher | None = None,
    ) -> Any:
        leaves: list[Any] = []
        key: list[object] = []
        trees.scan(arguments, leaves, key)
        if options:
            key.append("options")
            trees.scan([options], leaves, key)
        outer = recording.ACTIVE.get()
        # Given no stand-in, it may still reach one, unless it is known to reach nothing.
        if outer is not None and (any(map(_is_traced, leaves)) or not self._is_closed()):
            return self._inline(outer, arguments, options, out)

        kind = Trace
        if needs_detour(*leaves):
            if any(map(_is_traced, leaves)):
                raise ValueError(f"{self.name}: {OUTLIVED}")
            from tilery._torch import route

            kind = route.trace_kind(leaves, key)
        if plan:
            key.append("planned")
        start = functools.partial(kind, follows_autocast=plan is None)
        found = self._recording(start, arguments, options, leaves, key)
        outs = None if out is None else found.outs(out)
        pool, program = found.pool(leaves), found.program
        if needs_detour(outs, *pool):
            from tilery._torch import route

            return found.arrange(route.run(program, outs, pool, plan))
        results = plan.launch(program, outs, pool) if plan else program.function.call(outs, *pool)
        if found.watches is not None and (plan is None or program in self.plans):
            self._add_shortcut(shortcut_key(tuple(arguments), dict(options)), found, key)
        return found.arrange(results)

    def _add_shortcut(self, name: bytes | None, found: Recording, types: object) -> None:
        if name is None or found.watches is None:
            return
        if len(self.shortcuts) >= _MOST_RECORDINGS:
            self.shortcuts.clear()
        function, plan = found.program.function, self.plans.get(found.program)
        arrange = None if found.is_single else found.arrange
        self.shortcuts[name] = Shortcut(
            function, plan, found.watches, found.extras, found.formulas, arrange, types
        )

    def _is_closed(self) -> bool:
        return purity.watches_for(self.function) is not None

    def _inline(self, trace: Trace, arguments: Any, options: Any, out: object) -> Any:
        if out is not None:
            raise ValueError("out belongs to the call of a fused function, and not inside it")
        arguments, options = trees.map_leaves(trace.lift, (arguments, options))
        return self.function(*arguments, **options)

    def _recording(
        self,
        start: Callable[..., Trace],
        arguments: Sequence[object],
        options: Mapping[str, object],
        leaves: list[Any],
        key: list[object],
    ) -> Recording:
        if self._watches is not None and not purity.holds(self._watches):
            self._recordings.clear()
            self.shortcuts.clear()
            self._rebindings += 1
            # Examining the code costs more than tracing it, so a restless function stays unknown.
            self._watches, self._examined = None, self._rebindings > _MOST_REBINDINGS
        keyed = not any(part is trees.OPAQUE for part in key)
        if keyed and (known := self._recordings.get(tuple(key))) is not None:
            return known
        trace = start(recording.dialect_of(leaves), leaves)
        names = recording.leaf_names(self.parameters, arguments, options)
        # A function that may ask whether two arguments are one array must get one stand-in.
        repeats = len(set(map(id, leaves))) < len(leaves)
        shares = repeats and self._watches is None and not self._is_closed()
        trace.reusable = not shares
        given = (arguments, options)
        made = recording.record(
            self.name, self.function, trace, given, names, trees.is_array, shares
        )
        # Only now have the tables of the libraries that it calls been loaded.
        if keyed and not self._examined:
            self._watches, self._examined = purity.watches_for(self.function), True
        if self._watches is not None:
            watched = {read for read, _, _ in self._watches}
            settings = {each[0]: each for each in trace.dialect._watches() + trace.watches}
            self._watches += [each for read, each in settings.items() if read not in watched]
        if keyed and trace.reusable and self._watches is not None:
            if len(self._recordings) >= _MOST_RECORDINGS:
                self._recordings.clear()
            made.watches = self._watches
            self._recordings[tuple(key)] = made
        return made


def _takes_out(function: Callable[..., Any]) -> bool:
    """An operator's own `out` means what a fused function's does."""
    code = getattr(function := inspect.unwrap(function), "__code__", None)
    if code is None or id(function) in purity.COMPUTING:
        return False
    return "out" in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]


def refuse_out(name: str) -> NoReturn:
    raise TypeError(
        f"{name}: out= says where a fused function's results go, but this function has a "
        "parameter of that name; rename it, or pass it by position"
    )


def _is_traced(value: object) -> bool:
    return isinstance(value, Traced)


def fuse(function: Callable[..., Any], /) -> Callable[..., Any]:
    """Makes `function` run as the fewest kernels that it fits in, forward and backward.

    It may use tilery's operators, Python's, array methods, and NumPy or torch functions. Floats are
    run-time values, and nothing that it reads from a closure, a global or `self` is frozen. The
    fused function also takes `out`, with an array for each array that it returns.
    """
    if not callable(function):
        raise TypeError(f"fuse: needs a function, got {type(function).__name__}")
    fused = Fused(function)
    name, shortcuts, has_own_out = fused.name, fused.shortcuts, fused.has_own_out

    # A plain function binds, pickles and compiles as the user's own did.
    def call(*arguments: Any, out: Any = None, **options: Any) -> Any:
        if has_own_out and out is not None:
            refuse_out(name)
        if is_compiling():
            from tilery._torch import compiler

            return compiler.call_fused(name, function, arguments, options, out)
        result = take_shortcut(shortcuts, arguments, options, out)
        return fused.call(arguments, options, out) if result is NotImplemented else result

    # torch.compile keeps its graphs, and counts them against a limit, by code object.
    call.__code__ = call.__code__.replace(co_name=name)
    purity.FUSED.add(call)
    return functools.update_wrapper(call, function, updated=())


def fused_behind(function: object) -> Fused | None:
    """A Fused of its own, if `function` came from `fuse` or is a bound method of one that did."""
    if isinstance(function, types.MethodType):
        inner = fused_behind(function.__func__)
        return inner and Fused(types.MethodType(inner.function, function.__self__))
    known = isinstance(function, types.FunctionType) and function in purity.FUSED
    return Fused(function.__wrapped__) if known else None  # type: ignore[attr-defined]
