"""Follows one run of a function: which lines of Python it runs, and which C functions it calls."""

import contextlib
import gc
import sys
import types
from collections.abc import Iterator
from typing import Any

from tilery._trace.libraries import package_of

RUNNERS: set[types.CodeType] = set()
"""The functions of tilery's own that call a user's."""

_LIBRARIES = {"torch", *sys.stdlib_module_names}
_AS_USERS_CODE = ("tilery.nn", "tilery._torch.module")
# Once torch.compile has run, this registers each new module, even a slice of a ModuleList. Only
# torch.compile reads the register.
_BOOKKEEPING = "torch._dynamo.mutation_guard"

_BUILTINS = """abs all any bin callable chr delattr divmod format getattr hasattr hash hex id
    isinstance issubclass iter len max min next ord pow repr round setattr sorted sum vars"""
_FUNCTIONS = {"builtins": _BUILTINS, "sys": "getrecursionlimit intern"}
_MODULES = ("math", "_operator", "_functools", "_abc")
_CLASSES = """object type tuple list dict set frozenset str bytes int float slice range mappingproxy
    OrderedDict defaultdict deque ContextVar Pattern Match generator Size"""


def only_computes(function: Any) -> bool:
    """Whether a C function reads and changes nothing but the objects that it is given."""
    owner = function.__self__
    if owner is None or isinstance(owner, types.ModuleType):
        package = package_of(function)
        return package in _MODULES or function.__name__ in _FUNCTIONS.get(package, "").split()
    bases = owner.__mro__ if isinstance(owner, type) else ()
    defining = (x for x in (*bases, *type(owner).__mro__) if function.__name__ in vars(x))
    native = (x for x in defining if not isinstance(vars(x)[function.__name__], _IN_PYTHON))
    return next(native, types.NoneType).__name__ in _CLASSES.split()


_IN_PYTHON = (types.FunctionType, classmethod, staticmethod)


class Observer:
    """tilery's own code is not followed, nor what that asks of torch or the standard library."""

    def __init__(self) -> None:
        self.lines: set[tuple[types.CodeType, int, int]] = set()
        """Each has the code, the id of its globals, and the line's number."""
        self.globals: dict[int, dict[str, Any]] = {}
        self.calls: list[Any] = []
        """The C functions that may do more than compute."""
        self._on_line = self._note_line

    @staticmethod
    def is_possible() -> bool:
        """A debugger or a profiler has the same hooks, and wants to see the function run."""
        return sys.gettrace() is None and sys.getprofile() is None

    @contextlib.contextmanager
    def following(self) -> Iterator[None]:
        # A collection would run others' finalizers, and they would seem part of the function.
        collects = gc.isenabled()
        gc.disable()
        sys.settrace(self._on_call)
        sys.setprofile(self._on_c_call)
        try:
            yield
        finally:
            # The function may have started a debugger.
            if sys.gettrace() == self._on_call:
                sys.settrace(None)
            if sys.getprofile() == self._on_c_call:
                sys.setprofile(None)
            if collects:
                gc.enable()

    def explain(self, function: Any) -> None:
        """The trace has seen this call, and answers for it."""
        if self.calls and self.calls[-1].__name__ == getattr(function, "__name__", None):
            self.calls.pop()

    def _on_call(self, frame: Any, *_: object) -> Any:
        module, caller = str(frame.f_globals.get("__name__")), frame.f_back
        package = module.partition(".")[0]
        if module == _BOOKKEEPING or (
            package == "tilery" and not module.startswith(_AS_USERS_CODE)
        ):
            return None
        if package in _LIBRARIES and not (
            caller and (caller.f_trace is self._on_line or caller.f_code in RUNNERS)
        ):
            return None
        self.globals[id(frame.f_globals)] = frame.f_globals
        return self._note_line(frame)

    def _note_line(self, frame: types.FrameType, *_: object) -> Any:
        self.lines.add((frame.f_code, id(frame.f_globals), frame.f_lineno))
        return self._on_line

    def _on_c_call(self, frame: types.FrameType, event: str, function: Any) -> None:
        if event == "c_call" and frame.f_trace is self._on_line and not only_computes(function):
            self.calls.append(function)
