"""Finds out whether a function depends on its arguments alone, so that it need not be traced again.

The answer errs towards no. It is yes if each global or closure variable that the code can read
leads to a constant, to a library function that only computes, or to another such function. Those
variables are then watched, since any of them may yet be bound to something else.
"""

import builtins
import dis
import types
import weakref
from collections.abc import Callable
from typing import Any

from tilery._fuse.trees import is_dtype

Watch = tuple[Callable[..., object], tuple[object, ...], object]
"""A function, its arguments, and the very object that it must still give."""

_MISSING = object()
_CONSTANTS = (int, float, bool, str, type(None), type(...))
_BUILTINS = "abs all any bool dict enumerate float int isinstance len list map max min pow range"
_BUILTINS += " reversed round slice sorted sum tuple zip AssertionError TypeError ValueError"
_PURE_BUILTINS = {id(getattr(builtins, name)) for name in _BUILTINS.split()}
_EFFECTS = {"IMPORT_NAME", "STORE_GLOBAL", "DELETE_GLOBAL", "LOAD_NAME", "LOAD_BUILD_CLASS"}

COMPUTING: set[int] = set()
"""The ids of library functions that only compute. Each table of calls adds its own."""
FUSED: weakref.WeakSet[object] = weakref.WeakSet()
"""What `fuse` has returned. Each is as pure as the function that it wraps."""


def holds(watches: list[Watch]) -> bool:
    for read, arguments, expected in watches:  # noqa: SIM110
        if read(*arguments) is not expected:
            return False
    return True


def watches_for(function: object) -> list[Watch] | None:
    """None if the function may depend on more than its arguments and the watched variables."""
    search = _Search()
    return list(search.watches.values()) if search.accepts(function) else None


class _Search:
    def __init__(self) -> None:
        self.watches: dict[tuple[int, str], Watch] = {}
        self._seen: set[int] = set()

    def accepts(self, value: Any) -> bool:
        if type(value) in _CONSTANTS or is_dtype(value):
            return True
        if id(value) in _PURE_BUILTINS or id(value) in COMPUTING or id(value) in self._seen:
            return True
        if type(value) is tuple:
            return all(map(self.accepts, value))
        if isinstance(value, types.BuiltinFunctionType):
            return value.__module__ in ("math", "_operator")
        if type(value) is types.FunctionType and value in FUSED:
            return self.accepts(vars(value)["__wrapped__"])
        if type(value) is not types.FunctionType or vars(value):
            return False
        self._seen.add(id(value))
        self._watch(value, "__code__")
        defaults = [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
        if value.__defaults__:
            self._watch(value, "__defaults__")
        for name in value.__kwdefaults__ or ():
            self._watch(value.__kwdefaults__, name)
        cells = zip(value.__code__.co_freevars, value.__closure__ or (), strict=True)
        return all(map(self.accepts, defaults)) and self._reads(value, value.__code__, dict(cells))

    def _watch(self, owner: Any, name: str) -> Any:
        read: Any = dict.get if type(owner) is dict else getattr
        try:
            value = read(owner, name, _MISSING)
        except ValueError:  # A closure variable that is not bound yet.
            return _MISSING
        self.watches[id(owner), name] = (read, (owner, name, _MISSING), value)
        return value

    def _reads(self, function: Any, code: types.CodeType, cells: dict[str, Any]) -> bool:
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        for position, step in enumerate(steps):
            name = step.argval
            if step.opname in _EFFECTS or (step.opname == "STORE_DEREF" and name in cells):
                return False
            if step.opname == "IS_OP" and steps[position - 1].opname != "LOAD_CONST":
                return False
            if step.opname == "LOAD_GLOBAL":
                value = self._watch(function.__globals__, name)
                value = getattr(builtins, name, value) if value is _MISSING else value
            elif step.opname == "LOAD_DEREF" and name in cells:
                value = self._watch(cells[name], "cell_contents")
            else:
                continue
            following = position + 1
            while isinstance(value, types.ModuleType):
                if steps[following].opname not in ("LOAD_ATTR", "LOAD_METHOD"):
                    return False
                value = self._attribute(value, steps[following].argval)
                following += 1
            if not self.accepts(value):
                return False
        return all(
            self._reads(function, inner, {n: cells[n] for n in inner.co_freevars if n in cells})
            for inner in code.co_consts
            if isinstance(inner, types.CodeType)
        )

    def _attribute(self, module: types.ModuleType, name: str) -> Any:
        if module.__name__.partition(".")[0] in ("tilery", "torch", "numpy", "math"):
            value = getattr(module, name, _MISSING)
            if callable(value) or isinstance(value, types.ModuleType):
                return value
        return self._watch(vars(module), name)
