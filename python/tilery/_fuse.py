"""`fuse`, and the objects that it returns."""

import functools
import importlib
import sys
import types
import weakref
from collections.abc import Callable
from typing import Any

from tilery._core.trace import fast_path
from tilery._signatures import is_compiling
from tilery._trace.fused import Fused, refuse_out
from tilery._trace.guards import FUSED, wrapped_by

PICKLED = "fused:"
_BY_NAME: weakref.WeakValueDictionary[str, Callable[..., Any]] = weakref.WeakValueDictionary()


def _plain_function(function: Callable[..., Any]) -> Callable[..., Any]:
    fused = Fused(function)
    name, recordings, has_own_out = fused.name, fused.recordings, fused.has_own_out

    def call(*arguments: Any, out: Any = None, **options: Any) -> Any:
        if has_own_out and out is not None:
            refuse_out(name)
        if is_compiling():
            from tilery._torch import compiler

            return compiler.call_fused(name, function, arguments, options, out)
        result = fast_path(recordings, arguments, options, out)
        return fused.call((arguments, options), out) if result is NotImplemented else result

    # torch.compile keeps its graphs, and counts them against a limit, by code object.
    call.__code__ = call.__code__.replace(co_name=name)
    FUSED.add(call)
    return functools.update_wrapper(call, function, updated=())


class _FusedObject(functools.partial[Any]):
    """A fused method or other callable object, which is copied and pickled with what it wraps.

    As a `partial` it costs no Python frame, and torch.compile can follow it.
    """

    __wrapped__: Callable[..., Any]

    def __reduce__(self) -> Any:
        return fuse, (self.__wrapped__,)

    def __dir__(self) -> list[str]:
        """That it is a `partial` is no promise."""
        return [name for name in super().__dir__() if name.startswith("_")]

    def __repr__(self) -> str:
        return f"tilery.fuse({self.__wrapped__!r})"


def _named(module: object, name: str) -> Any:
    for part in name.split("."):
        module = getattr(module, part, None)
    return module


def _fused(function: Callable[..., Any]) -> Callable[..., Any]:
    if not isinstance(function, types.FunctionType):
        FUSED.add(made := _FusedObject(_plain_function(function)))
        return functools.update_wrapper(made, function, updated=())
    # pickle stores a function as a name that leads to it. Under a decorator, the fused function is
    # about to take its own. Otherwise it gets a name in tilery, which `fused_by_name` resolves.
    if _named(sys.modules.get(function.__module__), function.__qualname__) is not function:
        return _plain_function(function)
    name = f"{PICKLED}{function.__module__}:{function.__qualname__}".replace(".", "/")
    if (call := _BY_NAME.get(name)) is None or wrapped_by(call) is not function:
        call = _BY_NAME[name] = _plain_function(function)
        call.__module__, call.__qualname__ = "tilery", name
    return call


def fused_by_name(name: str) -> Callable[..., Any]:
    module, _, own = name.removeprefix(PICKLED).replace("/", ".").partition(":")
    return _BY_NAME.get(name) or fuse(_named(importlib.import_module(module), own))


def fuse(function: Callable[..., Any], /) -> Callable[..., Any]:
    """Makes `function` run as the fewest kernels that it fits in, forward and backward.

    It may use tilery's operators, Python's, array methods, and NumPy or torch functions, and gives
    what it would give unfused. The fused function also takes `out`, with an array for each array
    that it returns. A torch Module gives a Module, which shares its parameters.
    """
    if not callable(function):
        raise TypeError(f"fuse: needs a function, got {type(function).__name__}")
    if "torch" in sys.modules and isinstance(function, sys.modules["torch"].nn.Module):
        from tilery._torch.module import FusedModule

        return FusedModule(function, _fused(function))
    return _fused(function)


def function_behind(function: Any) -> Callable[..., Any] | None:
    """What was fused, if `function` came from `fuse` or is a bound method of one that did."""
    if isinstance(function, types.MethodType):
        inner = function_behind(function.__func__)
        return inner and types.MethodType(inner, function.__self__)
    function = vars(function).get("_fused", function) if hasattr(function, "__dict__") else function
    return wrapped_by(function)  # type: ignore[no-any-return]
