"""Finds out whether a function is closed: whether it depends on its arguments alone, and acts on
them alone, so that it need not be traced again.

The answer errs towards no. It is yes if each global, built-in or closure variable that the code can
read leads to a constant, to a library function that only computes, or to another closed function.
Each of those variables then gets a guard, since it may yet be bound to something else.
"""

import builtins
import dis
import functools
import types
import weakref
from typing import Any

from tilery._trace.libraries import package_of, support_for
from tilery._trace.trees import is_constant

Guard = tuple[Any, str | None, object]
"""An owner, a name, and the very object that the name must still give. The name is a key if the
owner is a dict, where a missing one gives NotImplemented, and otherwise an attribute. If the name
is None, the owner is a function to call.
"""

_BUILTINS = "abs all any bool dict enumerate float int isinstance len list map max min pow range"
_BUILTINS += " reversed round slice sorted sum tuple zip AssertionError TypeError ValueError"
_EFFECTS = {"IMPORT_NAME", "STORE_GLOBAL", "DELETE_GLOBAL", "STORE_ATTR", "DELETE_ATTR"}
_EFFECTS |= {"LOAD_NAME", "LOAD_BUILD_CLASS"}
ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD")

PURE: set[int] = {id(getattr(builtins, name)) for name in _BUILTINS.split()}
"""The ids of built-in functions and of tilery's operators, which only compute."""
FUSED: weakref.WeakSet[object] = weakref.WeakSet()
"""The functions that `fuse` has made. Each is closed if the function that it wraps is."""


def wrapped_by(value: Any) -> Any:
    """The function that was fused, or None if `value` is no fused function."""
    is_fused = issubclass(type(value), types.FunctionType | functools.partial) and value in FUSED
    return value.__wrapped__ if is_fused else None


def is_library_function(value: Any) -> bool:
    """Whether it is one of Python's, NumPy's or torch's that only computes."""
    package = "numpy" if type(value).__name__ == "ufunc" else package_of(value)
    if isinstance(value, types.BuiltinFunctionType) and package in ("math", "_operator"):
        return True
    return package in ("numpy", "torch") and bool(support_for(package).is_pure(value))


class Dependencies:
    """What a function reads. The rest means something only if `is_closed`."""

    def __init__(self, function: object) -> None:
        self._guards: dict[tuple[int, str], Guard] = {}
        self._seen: set[int] = set()
        self._attributes: set[str] = set()
        self.is_closed = self._accepts(function)
        self.guards = list(self._guards.values())

    def guards_on(self, kind: type) -> list[Guard] | None:
        """For the methods of a class of arrays that the code may call, unless a user has put one
        of their own there.
        """
        if not kind.__flags__ & _HEAP_TYPE or kind.__flags__ & _IMMUTABLE_TYPE:
            return []
        found = {name: vars(kind).get(name, NotImplemented) for name in self._attributes}
        functions = [getattr(value, "fget", value) for value in found.values()]
        if any(
            type(f) is types.FunctionType and package_of(f) != package_of(kind) for f in functions
        ):
            return None
        # A class method is a new object at each look.
        stable = [name for name in found if getattr(kind, name, None) is getattr(kind, name, 0)]
        return [(kind, name, getattr(kind, name)) for name in stable]

    def _accepts(self, value: Any) -> bool:
        if is_constant(value) or id(value) in PURE or id(value) in self._seen:
            return True
        if type(value) is tuple:
            return all(map(self._accepts, value))
        if is_library_function(value):
            return True
        if (inner := wrapped_by(value)) is not None:
            return self._accepts(inner)
        if type(value) is functools.partial:
            return self._accepts_partial(value)
        if type(value) is not types.FunctionType or vars(value):
            return False
        self._seen.add(id(value))
        self._guard(value, "__code__")
        defaults = [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
        if value.__defaults__:
            self._guard(value, "__defaults__")
        if value.__kwdefaults__:
            self._guard(value, "__kwdefaults__")
        for name in value.__kwdefaults__ or ():
            self._guard(value.__kwdefaults__, name)
        cells = zip(value.__code__.co_freevars, value.__closure__ or (), strict=True)
        return all(map(self._accepts, defaults)) and self._reads(value, value.__code__, dict(cells))

    def _accepts_partial(self, value: Any) -> bool:
        self._seen.add(id(value))
        function, given, keywords = (self._guard(value, x) for x in ("func", "args", "keywords"))
        # With each keyword guarded, their count shows whether one was added.
        self._guards[id(keywords), ""] = (keywords.__len__, None, len(keywords))
        parts = (function, given, *(self._guard(keywords, name) for name in keywords))
        return not vars(value) and self._accepts(parts)

    def _guard(self, owner: Any, name: str) -> Any:
        read: Any = dict.get if type(owner) is dict else getattr
        try:
            value = read(owner, name, NotImplemented)
        except ValueError:  # The closure variable is not bound yet.
            return NotImplemented
        self._guards[id(owner), name] = (owner, name, value)
        return value

    def _reads(self, function: Any, code: types.CodeType, cells: dict[str, Any]) -> bool:
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        consumed = 0
        for position, step in enumerate(steps):
            name = step.argval
            if step.opname in _EFFECTS or (step.opname == "STORE_DEREF" and name in cells):
                return False
            if step.opname == "IS_OP" and steps[position - 1].opname != "LOAD_CONST":
                return False
            if step.opname in ATTRIBUTE_LOADS and position > consumed:
                # These lead to a class or a module, and from there to anything.
                if name in ("__class__", "__globals__", "__dict__", "__self__", "__closure__"):
                    return False
                self._attributes.add(name)
            if step.opname == "LOAD_GLOBAL":
                value = self._guard(function.__globals__, name)
                if value is NotImplemented:
                    value = self._guard(function.__builtins__, name)
            elif step.opname == "LOAD_DEREF" and name in cells:
                value = self._guard(cells[name], "cell_contents")
            else:
                continue
            consumed = position
            while isinstance(value, types.ModuleType):
                if steps[consumed := consumed + 1].opname not in ATTRIBUTE_LOADS:
                    return False
                # A module may make an attribute when it is first asked for it.
                hasattr(value, steps[consumed].argval)
                value = self._guard(vars(value), steps[consumed].argval)
            if not self._accepts(value):
                return False
        return all(
            self._reads(function, inner, {n: cells[n] for n in inner.co_freevars if n in cells})
            for inner in code.co_consts
            if isinstance(inner, types.CodeType)
        )


# These are CPython's Py_TPFLAGS_HEAPTYPE and Py_TPFLAGS_IMMUTABLETYPE.
_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8
