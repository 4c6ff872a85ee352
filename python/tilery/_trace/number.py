"""The run-time values of one call, and Number, the tracer for a float argument."""

import contextvars
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from tilery._core import trace as _native
from tilery._trace.libraries import support_for

Formula = tuple[int, Callable[..., Any], tuple[int, ...]]
"""A slot, and the function of other slots that fills it."""

ACTIVE: contextvars.ContextVar[Any] = contextvars.ContextVar("trace", default=None)
"""The Trace of the fused function that is running, if one is."""


class Traced:
    """What a fused function is given in place of an array or a float."""

    __slots__ = ()

    @classmethod
    def __torch_function__(
        cls, function: Any, _: Any, arguments: Any = (), options: Any = None
    ) -> Any:
        return support_for("torch").call(function, arguments, options or {})


_native.set_tracing(Traced, ACTIVE)


class Pool:
    """Each value has a slot: first the leaves of the arguments, then constants and formulas."""

    def __init__(self, leaves: Sequence[object]) -> None:
        self.values: list[Any] = list(leaves)
        self.formulas: list[Formula] = []
        self.is_reusable = True
        """Whether other arguments of the same types and shapes would leave the same graph."""

    def slot_of(self, value: object) -> int:
        if isinstance(value, Slot):
            return value.slot
        self.values.append(value)
        return len(self.values) - 1

    def formula(self, function: Callable[..., Any], operands: Sequence[object]) -> "Number":
        slots = tuple(map(self.slot_of, operands))
        self.values.append(function(*(self.values[slot] for slot in slots)))
        self.formulas.append((len(self.values) - 1, function, slots))
        return Number(self, len(self.values) - 1)


class Slot:
    """Stands for whatever the pool holds at that place in each call."""

    __slots__ = ("_pool", "slot")

    def __init__(self, pool: Pool, slot: int) -> None:
        self._pool = pool
        self.slot = slot

    def peek(self) -> Any:
        """This call's value, for a use that depends on its type alone."""
        return self._pool.values[self.slot]


class Number(Slot, Traced):
    """Arithmetic on it is repeated on the host at each call.

    Any other use gets the value itself, and the recording then serves only this call. It is no real
    subclass of float, because C code would read the value of one unnoticed.
    """

    __slots__ = ()

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.peek())

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(concrete(self), name)

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        if _any_array((*operands, *options.get("out", ()))):
            return NotImplemented
        return getattr(ufunc, method)(*map(concrete, operands), **options)

    def __array__(self, dtype: object = None, copy: object = None) -> Any:
        import numpy

        return numpy.array(concrete(self), dtype)  # type: ignore[call-overload]


def concrete(value: Any) -> Any:
    if type(value) is not Number:
        return value
    value._pool.is_reusable = False
    return value.peek()


def _any_array(values: tuple[object, ...]) -> bool:
    return any(isinstance(value, Traced) and type(value) is not Number for value in values)


def _method(function: Callable[..., Any], repeats: bool, reflected: bool = False) -> Any:
    def method(self: Number, *others: Any) -> Any:
        operands = (*others, self) if reflected else (self, *others)
        if _any_array(others):
            return NotImplemented
        if repeats and all(type(x) is Number or isinstance(x, int | float) for x in others):
            return self._pool.formula(function, operands)
        return function(*map(concrete, operands))

    return method


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor"):
    _function = getattr(operator, f"__{_name}__")
    setattr(Number, f"__{_name}__", _method(_function, repeats=True))
    setattr(Number, f"__r{_name}__", _method(_function, repeats=True, reflected=True))
for _name in ("neg", "pos", "abs", "invert"):
    setattr(Number, f"__{_name}__", _method(getattr(operator, _name), repeats=True))
for _function in (
    *(operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge, operator.index),
    *(bool, int, float, str, repr, format, hash, round, math.floor, math.ceil, math.trunc),
):
    setattr(Number, f"__{_function.__name__}__", _method(_function, repeats=False))
