"""Finds the arguments whose memory a function may reach under another name.

NumPy and CuPy tell nobody of a write, and a kernel reads its arguments after the function has run.
So such an argument must be copied at each use. The search starts from the function and follows
closures and containers, and those globals and attributes that the code it meets has names for.
"""

import dis
import functools
import gc
import sys
import types
import weakref
from collections import OrderedDict, defaultdict, deque
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tilery._core.trace import overlaps
from tilery._trace import trees
from tilery._trace.guards import PURE, wrapped_by
from tilery._trace.libraries import library_of, package_of

# Looking at an object takes about as long as copying that many bytes.
_MOST_OBJECTS, _BYTES_PER_OBJECT = 1000, 4096

_LIBRARIES = {"tilery", "torch", "numpy", "cupy", "jax", "jaxlib", *sys.stdlib_module_names}
_ATOMS = {int, float, bool, complex, str, bytes, type(None), types.CodeType}
_CONTAINERS = {list, tuple, dict, set, frozenset, deque, defaultdict, OrderedDict}
_PLAIN_BASES = ("object", "ABC", "Generic", "Protocol")
# Code that has one of these names may read an attribute without naming it.
_REFLECTION = {"getattr", "vars", "__dict__", "__getattribute__", "attrgetter", "methodcaller"}
# A dataclass has these, which name all its fields and write to none.
_READERS = ("__repr__", "__eq__", "__hash__")


def reachable(arrays: Sequence[Any], roots: Sequence[object]) -> list[bool]:
    """For each array, whether the roots may lead to its memory. A search that would cost more than
    the copies is given up, and answers yes.
    """
    search = _Search()
    limit = _MOST_OBJECTS + sum(array.nbytes for array in arrays) // _BYTES_PER_OBJECT
    if not search.run(list(roots), limit):
        return [True] * len(arrays)
    return list(map(search.has_met, arrays))


class _Search:
    def __init__(self) -> None:
        self._seen: dict[int, object] = {}
        self._arrays: list[Any] = []
        self._names: set[str] = set()
        self._namespaces: list[Mapping[str, Any]] = []

    def run(self, pending: list[Any], limit: int) -> bool:
        """Returns whether it got to the end."""
        seen = self._seen
        while pending:
            while pending:
                value = pending.pop()
                if type(value) not in _ATOMS and id(value) not in seen:
                    seen[id(value)] = value
                    found = self._inside(value, limit)
                    if (limit := limit - 1 - len(found)) < 0:
                        return False
                    pending += found
            # The code that was just met may have names for more of what was met before.
            is_any = not self._names.isdisjoint(_REFLECTION)
            for space in self._namespaces:
                for name in list(space) if is_any else space.keys() & self._names:
                    if type(value := space.get(name)) not in _ATOMS and id(value) not in seen:
                        pending.append(value)
        return True

    def has_met(self, array: Any) -> bool:
        # The memory may belong to something that is no array, such as a bytearray or an mmap.
        owner = array
        while owner is not None:
            if id(owner) in self._seen:
                return True
            owner = owner.obj if type(owner) is memoryview else getattr(owner, "base", None)
        return any(_may_share(array, other) for other in self._arrays)

    def _inside(self, value: Any, limit: int) -> Sequence[Any]:
        """What the value leads to whatever the names."""
        kind: Any = type(value)
        if kind in _CONTAINERS:
            # Only the count matters of items that are past the limit.
            return range(limit) if len(value) > limit else gc.get_referents(value)
        if id(value) in PURE:
            return ()
        if (inner := wrapped_by(value)) is not None:
            return (inner,)
        if kind is types.FunctionType:
            return self._inside_function(value)
        if issubclass(kind, types.ModuleType):
            if not _is_library(space := vars(value)):
                self._namespaces.append(space)
            return ()
        if issubclass(kind, type):
            return self._inside_class(value)
        if trees.is_array(value):
            self._arrays.append(value)
            holds_objects = library_of(kind) == "numpy" and value.dtype == object
            items = value.flat[:limit] if holds_objects else ()
            return [kind, *items, *getattr(value, "__dict__", {}).values()]
        if kind is weakref.ref:
            return (value(),)
        if package_of(kind) in ("tilery", "logging") and library_of(kind) != "torch":
            # These hold a great many objects, of which only a plan's function can matter.
            return getattr(value, "_recipe", ())[:1]
        if _is_plain(kind):
            self._namespaces.append(object.__getattribute__(value, "__dict__"))
            return (kind,)
        return gc.get_referents(value)

    def _inside_function(self, function: Any) -> list[Any]:
        found = [*(function.__closure__ or ()), *(function.__defaults__ or ())]
        found += [*(function.__kwdefaults__ or {}).values(), *vars(function).values()]
        if not _is_library(space := function.__globals__):
            names = _names_in(function.__code__)
            self._names |= names.attributes
            found += map(space.get, list(space) if "globals" in names.globals else names.globals)
            found += map(sys.modules.get, names.modules)
        return found

    def _inside_class(self, kind: type) -> list[Any]:
        found: list[Any] = []
        for base in kind.__mro__:
            if package_of(base) not in _LIBRARIES:
                self._namespaces.append(space := vars(base))
                # Python calls the special methods, and a library's base class may call any.
                found += [
                    method
                    for name, method in space.items()
                    if type(method) is types.FunctionType
                    and (name[:2] == "__" or not _is_plain(kind))
                    and name not in _READERS
                ]
        return found


def _is_library(space: Mapping[str, Any]) -> bool:
    return str(space.get("__name__")).partition(".")[0] in _LIBRARIES


@functools.lru_cache(maxsize=1024)
def _is_plain(kind: type) -> bool:
    """Whether an instance keeps everything in its dict, which only the user's code reads."""
    return kind.__dictoffset__ != 0 and all(
        base.__name__ in _PLAIN_BASES
        or (package_of(base) not in _LIBRARIES and not vars(base).get("__slots__"))
        for base in kind.__mro__
    )


class _Names(NamedTuple):
    globals: set[str]
    attributes: set[str]
    modules: set[str]


@functools.lru_cache(maxsize=4096)
def _names_in(code: types.CodeType) -> _Names:
    """Those that the code reads, or that the functions which it defines do."""
    names = _Names(set(), set(_REFLECTION.intersection(code.co_names)), set())
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            names.globals.add(step.argval)
        elif step.opname in ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM"):
            names.attributes.add(step.argval)
        elif step.opname == "IMPORT_NAME":
            names.modules.update((step.argval, step.argval.partition(".")[0]))
        elif step.opname == "MATCH_CLASS":
            names.attributes.update(_REFLECTION)
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            for own, more in zip(names, _names_in(inner), strict=True):
                own.update(more)
    return names


def _may_share(array: Any, other: Any) -> bool:
    library = library_of(type(other))  # type: ignore[arg-type]
    if library == library_of(type(array)) == "numpy":  # type: ignore[arg-type]
        # The plain function does not ask a subclass, which may refuse.
        return bool(sys.modules["numpy"].may_share_memory.__wrapped__(array, other))
    return library != "jax" and overlaps(other, [array])
