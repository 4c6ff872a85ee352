"""Tracer: the stand-in for an array. Each array library has a subclass with its own methods."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

from tilery._fuse import views
from tilery._fuse.number import Traced
from tilery._fuse.trace import Trace


@dataclasses.dataclass(slots=True)
class _Memory:
    """What an array and its views would share if the function were not fused."""

    is_input: bool
    first_value: int
    writes: int = 0


def unsupported(what: str) -> NoReturn:
    raise TypeError(f"{what} is not supported in a fused function")


def refuse_write(what: str) -> NoReturn:
    # No TypeError: torch would turn that into NotImplemented, and Python would then rebind.
    raise ValueError(
        f"{what} would change an input, or an array that is no result of the fused arithmetic; "
        "make a new one instead, as in y = y + x"
    )


def converted(operands: Sequence[Any], dtype: str) -> list[Any]:
    """The arrays among the operands in `dtype`, and the numbers as they are."""
    return [x._converted(dtype) if isinstance(x, Tracer) else x for x in operands]


def vector_order(x: "Tracer", ord: Any, axis: Any) -> Any:
    """From linalg.norm's `ord`, which over two axes names a matrix norm."""
    if ord in (None, "fro"):
        return 2
    if (x.ndim if axis is None else len(views.listed(axis))) != 1:
        unsupported(f"the matrix norm with ord={ord!r}")
    return ord


def _kind(dtype: str) -> int:
    return 2 if "float" in dtype else int(dtype != "bool")


class Tracer(Traced):
    """On its own it has Python's operators, as tilery's."""

    __hash__ = object.__hash__

    def __init__(self, trace: Trace, value: int, source: object = None) -> None:
        """`source` is the array that it stands for, if that exists."""
        self._trace = trace
        self._value = value
        self._source = source
        self._memory = _Memory(source is not None, value)
        self._writes = 0

    @staticmethod
    def _state(follows_autocast: bool) -> Any:
        """What follows the library's modes during a trace, if it has any."""
        return None

    @staticmethod
    def _watches() -> list[Any]:
        """The library's settings that every recording depends on."""
        return []

    @property
    def shape(self) -> tuple[int, ...]:
        return self._trace.shape(self._value)

    @property
    def dtype(self) -> Any:
        return self._dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def device(self) -> Any:
        self._trace.reusable = False
        return self._trace.device

    @property
    def T(self) -> "Tracer":  # noqa: N802
        return views.permute(self, range(self.ndim)[::-1])

    @property
    def mT(self) -> "Tracer":  # noqa: N802
        return views.swap_axes(self, -1, -2)

    @property
    def _dtype(self) -> str:
        return self._trace.dtype(self._value)

    def _current(self) -> int:
        if self._writes != self._memory.writes:
            unsupported("reading an array that was changed in place through another view of it")
        return self._value

    def _view(self, name: str, dims: Sequence[int]) -> "Tracer":
        return self._alias(self._trace.step(name, self._trace.value_of(self), tuple(dims)))

    def _alias(self, other: "Tracer") -> "Tracer":
        other._memory, other._writes = self._memory, self._writes
        return other

    def _converted(self, dtype: str) -> "Tracer":
        """Leaves an unrounded value unrounded, if it has that dtype already."""
        return self if self._dtype == dtype else self._trace.apply("astype", self, dtype)

    def _assign(self, result: "Tracer", what: str) -> "Tracer":
        if self._memory.is_input:
            refuse_write(what)
        if self._trace.detaches():
            unsupported(f"{what} with gradients turned off")
        if result.shape != self.shape:
            raise ValueError(f"{what} cannot put shape {result.shape} into shape {self.shape}")
        if _kind(result._dtype) > _kind(self._dtype):
            raise TypeError(f"{what} cannot put {result._dtype} into {self._dtype}")
        self._value = result._converted(self._dtype)._current()
        self._writes = self._memory.writes = self._memory.writes + 1
        return self

    def _operate(self, name: str, *operands: object) -> "Tracer":
        """What a Python operator does. `name` is tilery's for it."""
        return self._trace.apply(name, *operands, *([False] if name == "matmul" else []))

    def __getitem__(self, index: object) -> "Tracer":
        return views.index(self, index)

    def __setitem__(self, index: object, value: object) -> None:
        if self._memory.is_input:
            refuse_write("assigning to elements")
        unsupported("assigning to elements (use where or concat)")

    def __len__(self) -> int:
        if self.ndim == 0:
            raise TypeError("an array of rank 0 has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator["Tracer"]:
        return (self[position] for position in range(len(self)))

    def __pos__(self) -> "Tracer":
        return self._trace.apply("copy", self)

    def __invert__(self) -> "Tracer":
        return self._operate("bitwise_not", self)

    def _shift(self, _: object) -> NoReturn:
        unsupported("shifting bits (multiply, or divide with //)")

    __lshift__ = __rlshift__ = __rshift__ = __rrshift__ = _shift

    def __bool__(self) -> NoReturn:
        unsupported("branching on an array's value (use where)")

    def _read(self, *_: object, **__: object) -> NoReturn:
        unsupported("reading an array's value")

    __int__ = __float__ = __index__ = __array__ = item = tolist = _read

    def __getattr__(self, name: str) -> Any:
        # An AttributeError would make hasattr deny what the real array has.
        if not name.startswith("_") and hasattr(self.__class__, name):
            unsupported(f"the array attribute {name}")
        # A user may have set it on the real array, or may yet do so on the next one.
        if not name.startswith("__") and (source := vars(self).get("_source")) is not None:
            self._trace.reusable = False
            if hasattr(source, name):
                return self._trace.lift(getattr(source, name))
        raise AttributeError(f"the array has no attribute {name} in a fused function")

    def __repr__(self) -> str:
        return f"<fused value: {self._dtype} {tuple(self.shape)}>"

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        from tilery._fuse import numpy_calls, numpy_math

        if method != "__call__":
            unsupported(f"numpy.{ufunc.__name__}.{method}")
        # In `np.sqrt(2) * x`, NumPy leaves a real tensor to its own library, but sends a stand-in
        # here. A comparison has by then made an array of the scalar.
        name, first = numpy_math.OPERATORS.get(ufunc.__name__), operands[0]
        if name and not options and type(first).__module__ == "numpy" and first.ndim == 0:
            return self._operate(name, first[()], *operands[1:])
        return numpy_calls.dispatch(self._trace, ufunc, operands, options)

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        from tilery._fuse import numpy_calls

        return numpy_calls.dispatch(self._trace, function, arguments, options)

    @classmethod
    def __torch_function__(
        cls, function: Any, _: Any, arguments: Any = (), options: Any = None
    ) -> Any:
        from tilery._fuse import torch_calls

        return torch_calls.dispatch(function, arguments, options or {})


def _operator(name: str, reflected: bool = False) -> Callable[..., Tracer]:
    if reflected:
        return lambda self, other: self._operate(name, other, self)
    return lambda *operands: operands[0]._operate(name, *operands)


def _in_place(name: str) -> Callable[..., Tracer]:
    return lambda self, other: self._assign(self._operate(name, self, other), f"{name} in place")


_ARITHMETIC = {"add": "add", "sub": "sub", "mul": "mul", "truediv": "div", "pow": "pow"}
_ARITHMETIC |= {"floordiv": "floor_divide", "mod": "remainder", "matmul": "matmul"}
_ARITHMETIC |= {name: f"bitwise_{name}" for name in ("and", "or", "xor")}
IN_PLACE = {f"__i{method}__": f"__{method}__" for method in _ARITHMETIC}

for _method, _name in _ARITHMETIC.items():
    setattr(Tracer, f"__{_method}__", _operator(_name))
    setattr(Tracer, f"__r{_method}__", _operator(_name, reflected=True))
    setattr(Tracer, f"__i{_method}__", _in_place(_name))
for _name in ("neg", "abs", "eq", "ne", "lt", "le", "gt", "ge"):
    setattr(Tracer, f"__{_name}__", _operator(_name))
