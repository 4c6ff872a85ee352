"""Number: a float argument of a fused function, whose value may differ in the next call."""

import math
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tilery._core import fuse as _core

if TYPE_CHECKING:
    from tilery._fuse.trace import Trace


class Traced:
    """What a fused function is given in place of an array or a float."""

    __slots__ = ()
    _trace: "Trace"


_core.set_traced_type(Traced)


class Number(Traced):
    """Arithmetic on it is repeated on the host at each call.

    Any other use gets the value itself, and the recording then serves only this call. It is no real
    subclass of float, because C code would read the value of one unnoticed.
    """

    __slots__ = ("_trace", "slot")

    def __init__(self, trace: "Trace", slot: int) -> None:
        self._trace = trace
        self.slot = slot

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return float

    def peek(self) -> Any:
        """The value, for a use that depends on its type alone."""
        return self._trace.pool[self.slot]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(concrete(self), name)

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        if _any_array(operands):
            return NotImplemented
        return getattr(ufunc, method)(*map(concrete, operands), **options)

    def __array__(self, dtype: object = None, copy: object = None) -> Any:
        import numpy

        return numpy.array(concrete(self), dtype)  # type: ignore[call-overload]

    @classmethod
    def __torch_function__(
        cls, function: Any, _: Any, arguments: Any = (), options: Any = None
    ) -> Any:
        from tilery._fuse import torch_calls

        return torch_calls.dispatch(function, arguments, options or {})


def concrete(value: Any) -> Any:
    if type(value) is not Number:
        return value
    value._trace.reusable = False
    return value.peek()


def _any_array(values: tuple[object, ...]) -> bool:
    return any(isinstance(value, Traced) and type(value) is not Number for value in values)


def _arithmetic(function: Callable[..., Any], reflected: bool = False) -> Callable[..., Any]:
    def method(self: Number, *others: Any) -> Any:
        operands = (*others, self) if reflected else (self, *others)
        if _any_array(others):
            return NotImplemented
        if all(isinstance(other, int | float) for other in others):
            return self._trace.formula(function, operands)
        return function(*map(concrete, operands))

    return method


def _reading(function: Callable[..., Any]) -> Callable[..., Any]:
    def method(self: Number, *others: Any) -> Any:
        if _any_array(others):
            return NotImplemented
        return function(*map(concrete, (self, *others)))

    return method


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow"):
    setattr(Number, f"__{_name}__", _arithmetic(getattr(operator, _name)))
    setattr(Number, f"__r{_name}__", _arithmetic(getattr(operator, _name), reflected=True))
for _name in ("neg", "pos", "abs"):
    setattr(Number, f"__{_name}__", _arithmetic(getattr(operator, _name)))
for _function in (
    *(operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge, operator.index),
    *(bool, int, float, str, repr, format, hash, round, math.floor, math.ceil, math.trunc),
):
    setattr(Number, f"__{_function.__name__}__", _reading(_function))
