"""Snapshot: all the state that some lines of Python can reach, and a quick test that it stands.

The walk starts from the function and from the globals that those lines name. It takes everything
that containers, instances and classes hold, so an attribute is watched however its name was made.
An object whose state it cannot see, such as an ndarray, an iterator or a file, ends it.
"""

import collections
import contextvars
import dis
import functools
import gc
import sys
import types
import weakref
from typing import Any

from tilery._core.trace import Contents, guards_hold, scan
from tilery._trace import trees
from tilery._trace.guards import ATTRIBUTE_LOADS, PURE, Guard, is_library_function, wrapped_by
from tilery._trace.libraries import library_of, package_of
from tilery._trace.observer import Observer, only_computes

# Checking this many takes about as long as running a large model's Python.
_MOST_OBJECTS = 500_000
# An object of a library's settings, and its dict.
_LIBRARY_DEPTH = 2

# Names of classes that are written in C. An instance of the first kind never changes, and one of
# the second shows all its state to the garbage collector.
_FIXED = """object int bool float complex str bytes range NoneType ellipsis NotImplementedType code
    Generic GenericAlias UnionType TypeVar ParamSpec Pattern _abc_data _tuplegetter method-wrapper
    wrapper_descriptor method_descriptor classmethod_descriptor getset_descriptor member_descriptor
    dtype device layout memory_format finfo iinfo PyCapsule"""
_OPEN = """tuple Size list dict set frozenset OrderedDict defaultdict deque mappingproxy slice cell
    method partial property classmethod staticmethod SimpleNamespace _lru_cache_wrapper attrgetter
    itemgetter methodcaller"""
_LIBRARIES = {"torch", "numpy", "tilery", *sys.stdlib_module_names}
_GLOBAL_USES = ("LOAD_GLOBAL", "STORE_GLOBAL", "DELETE_GLOBAL")
_NATIVE = (types.WrapperDescriptorType, types.MethodDescriptorType, types.BuiltinFunctionType)
_UNSET = object()


class UnwatchableError(Exception):
    """Its argument is the object whose changes would go unseen."""


class Snapshot:
    def __init__(self, roots: list[object], observer: Observer) -> None:
        walk = _Walk(observer)
        walk.run(roots)
        self.lines = observer.lines
        self.tensors = {id(tensor): tensor for tensor in walk.tensors}
        self._guards = list(walk.guards.values())
        self._contents = Contents(walk.containers)
        self._kept = self._contents.objects()
        self._given: Any = ((walk.tensors,), {})
        self._layouts = scan(*self._given)[1]
        if self._layouts is None:
            raise UnwatchableError(walk.tensors)

    def holds(self) -> bool:
        return (
            self._contents.unchanged()
            and guards_hold(self._guards)
            and scan(*self._given)[1] == self._layouts
        )


class _Walk:
    def __init__(self, observer: Observer) -> None:
        self.containers: list[Any] = []
        self.tensors: list[Any] = []
        self.guards: dict[tuple[int, str | None], Guard] = {}
        self._seen: dict[int, object] = {}
        self._pending: list[Any] = []
        self._names: set[str] = set()
        self._modules: list[dict[str, Any]] = []
        self._weakly_held: list[object] = []
        self._is_strict = True
        self._ran = collections.defaultdict(set)
        for code, space, line in observer.lines:
            self._ran[code, space].add(line)
        for (code, space), lines in self._ran.items():
            self._read(code, observer.globals[space], lines)

    def run(self, roots: list[object]) -> None:
        self._pending += roots
        while self._pending:
            self._descend()
        for value in self._weakly_held:
            if id(value) not in self._seen:
                raise UnwatchableError(value)
        # A library's module that is passed around may be asked for any name that the code has. That
        # leads to much that is never used, such as sys.stdout, so the walk stays near it and
        # refuses nothing: the observer would have seen such an object's methods called.
        self._is_strict, names = False, frozenset(self._names)
        for space in self._modules:
            self._pending = [self._guard(space, name) for name in space.keys() & names]
            for _ in range(_LIBRARY_DEPTH):
                self._descend()

    def _descend(self) -> None:
        level, self._pending = self._pending, []
        for value in level:
            if id(value) not in self._seen:
                self._seen[id(value)] = value
                try:
                    self._visit(value)
                except UnwatchableError:
                    if self._is_strict:
                        raise
            if len(self._seen) + len(self._pending) > _MOST_OBJECTS:
                raise UnwatchableError(value)

    def _guard(self, space: dict[str, Any], name: str) -> Any:
        self.guards[id(space), name] = (space, name, value := space.get(name, NotImplemented))
        return value

    def _read(self, code: types.CodeType, space: dict[str, Any], lines: set[int]) -> None:
        steps = _instructions(code)
        for position, step in enumerate(steps):
            if step.positions is None or step.positions.lineno not in lines:
                continue
            if type(name := step.argval) is str:
                self._names.add(name)
            if step.opname == "IMPORT_NAME":
                for module in (name, name.partition(".")[0]):
                    self._pending.append(self._guard(sys.modules, module))
                # A relative import names its module by the level that is pushed before it.
                if steps[position - 2].argval != 0:
                    package = str(space["__package__"]).rsplit(".", steps[position - 2].argval - 1)
                    self._pending.append(
                        self._guard(sys.modules, f"{package[0]}.{name}".strip("."))
                    )
            elif step.opname in ("LOAD_NAME", "LOAD_BUILD_CLASS"):
                raise UnwatchableError(code)
            elif step.opname in _GLOBAL_USES:
                if (value := self._guard(space, name)) is NotImplemented:
                    value = self._guard(vars(sys.modules["builtins"]), name)
                for following in steps[position + 1 :]:
                    if (
                        type(value) is not types.ModuleType
                        or following.opname not in ATTRIBUTE_LOADS
                    ):
                        break
                    value = self._guard(vars(value), following.argval)
                self._pending.append(value)

    def _hold(self, container: Any, inside: Any) -> None:
        self.containers.append(container)
        self._pending += inside

    def _visit(self, value: Any) -> None:
        kind: Any = type(value)
        if kind is str:
            self._names.add(value)
        elif trees.is_constant(value) or trees.is_numpy_scalar(value) or id(value) in PURE:
            pass
        elif (inner := wrapped_by(value)) is not None:
            self._pending.append(inner)
        elif value is sys.modules:
            if not self._is_strict:
                return
            self._hold(value, ())
            self._modules.append(value)
        elif kind is types.FunctionType:
            # One that did not run can matter only through its attributes.
            ran = (value.__code__, id(value.__globals__)) in self._ran
            parts = (value.__closure__, value.__defaults__, value.__kwdefaults__) if ran else ()
            if ran or vars(value):
                self._hold(value, (vars(value), *parts))
        elif issubclass(kind, type):
            self._visit_class(value)
        elif issubclass(kind, types.ModuleType):
            self._pending.append(kind)
            if str(vars(value).get("__name__")).partition(".")[0] in _LIBRARIES:
                self._modules.append(vars(value))
            else:
                inside = [x for name, x in vars(value).items() if name[:2] != "__"]
                self._hold(vars(value), inside if self._is_strict else ())
        elif library_of(kind) == "torch" and trees.is_array(value):
            self.tensors.append(value)
            self._pending += (kind, vars(value))
            self.guards[id(value), "__dict__"] = (value, "__dict__", vars(value))
        elif issubclass(kind, types.BuiltinFunctionType):
            # The observer judges torch's when they are called.
            if not only_computes(value) and package_of(value) != "torch":
                raise UnwatchableError(value)
            if not isinstance(value.__self__, types.ModuleType) and package_of(value) != "torch":
                self._pending.append(value.__self__)
        elif kind is contextvars.ContextVar:
            read = functools.partial(value.get, _UNSET)
            self.guards[id(value), None] = (read, None, read())
            self._pending += (read(), *gc.get_referents(value))
        elif kind is weakref.ref:
            self._weakly_held += [x for x in (value(),) if x is not None]
        elif (bases := _native_bases(kind)) <= {*_FIXED.split(), *_OPEN.split()}:
            if not _is_native(kind) or not bases.isdisjoint(_OPEN.split()):
                # Python makes an instance's dict on demand, which changes what it refers to.
                if kind.__dictoffset__ != 0:
                    self._pending.append(object.__getattribute__(value, "__dict__"))
                keys = dict.keys(value) if issubclass(kind, dict) else ()
                self._hold(value, (kind, *keys, *gc.get_referents(value)))
        elif not is_library_function(value):
            raise UnwatchableError(value)

    def _visit_class(self, kind: Any) -> None:
        if not _is_native(kind):
            (space,) = gc.get_referents(vars(kind))
            inert = ("__annotations__", "__orig_bases__", "__parameters__", "__dataclass_fields__")
            self._hold(space, (x for name, x in space.items() if name not in inert))
            self._pending += (type(kind), *kind.__bases__)
            self.guards[id(kind), "__mro__"] = (kind, "__mro__", kind.__mro__)
        elif package_of(kind) not in _LIBRARIES or "DisableTorchFunction" in kind.__name__:
            # The second would hide calls from the trace.
            raise UnwatchableError(kind)


@functools.lru_cache(maxsize=4096)
def _instructions(code: types.CodeType) -> list[dis.Instruction]:
    return [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]


@functools.lru_cache(maxsize=4096)
def _is_native(kind: type) -> bool:
    """Whether the class itself is written in C."""
    own = (x for x in vars(kind).values() if isinstance(x, _NATIVE))
    return any(
        getattr(x, "__objclass__", None) is kind or getattr(x, "__self__", None) is kind
        for x in own
    )


@functools.lru_cache(maxsize=4096)
def _native_bases(kind: type) -> set[str]:
    return {base.__name__ for base in kind.__mro__ if _is_native(base)}
