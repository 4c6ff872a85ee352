"""`fuse`, and the objects that it returns."""

import functools
import sys
import types
from collections.abc import Callable
from typing import Any

from tilery._core.trace import fast_path
from tilery._signatures import is_compiling
from tilery._trace.fused import Fused, refuse_out
from tilery._trace.guards import FUSED, wrapped_by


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


class _Copyable(functools.partial[Any]):
    """A fused function that is copied and pickled by fusing a copy of what it wraps.

    As a `partial` it costs no Python frame, and torch.compile can follow it.
    """

    __wrapped__: Callable[..., Any]

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self.func, instance)

    def __reduce__(self) -> Any:
        # After `f = fuse(f)`, the name leads here, and no longer to the function.
        return self.__qualname__ if _has_its_name(self) else (fuse, (self.__wrapped__,))  # type: ignore[attr-defined]

    def __dir__(self) -> list[str]:
        """That it is a `partial` is no promise."""
        return [name for name in super().__dir__() if name.startswith("_")]

    def __repr__(self) -> str:
        return f"tilery.fuse({self.__wrapped__!r})"


def _has_its_name(function: Any) -> bool:
    """Whether pickle can find it by its module and its name."""
    found: Any = sys.modules.get(function.__module__)
    for part in getattr(function, "__qualname__", "?").split("."):
        found = getattr(found, part, None)
    return found is function


def _fused(function: Callable[..., Any]) -> Callable[..., Any]:
    call = _plain_function(function)
    # Under a decorator, the fused function is about to take the name, and is pickled by it.
    if isinstance(function, types.FunctionType) and not _has_its_name(function):
        return call
    FUSED.add(copyable := _Copyable(call))
    return functools.update_wrapper(copyable, function, updated=())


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
