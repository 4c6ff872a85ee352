"""Tracer: what a fused function gets in place of an array. Each library has a subclass."""

import operator
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from tilery._graph import views
from tilery._graph.graph import ValueType
from tilery._graph.memory import View
from tilery._trace.libraries import support_for
from tilery._trace.number import Slot, Traced

if TYPE_CHECKING:
    from tilery._trace.trace import Trace

Function = Callable[..., Any]

ARITHMETIC = {"add": "add", "sub": "sub", "mul": "mul", "truediv": "div", "pow": "pow"}
ARITHMETIC |= {"floordiv": "floor_divide", "mod": "remainder", "matmul": "matmul"}
ARITHMETIC |= {name: f"bitwise_{name}" for name in ("and", "or", "xor")}
ARITHMETIC |= {"lshift": "bitwise_left_shift", "rshift": "bitwise_right_shift"}
OPERATORS = ARITHMETIC | {name: name for name in ("neg", "abs", "eq", "ne", "lt", "le", "gt", "ge")}
OPERATORS |= {"invert": "bitwise_not", "pos": "copy"}
"""tilery's operator for each of Python's, by the name of its special method."""


class Origin(NamedTuple):
    """The call that made a view. On the real arrays, it makes the real view."""

    function: Function
    arguments: Any
    options: Any
    parent: "Tracer"
    position: int
    """Which of the call's results the view is."""


class Tracer(Traced):
    """On its own it serves an array of any other library, and its operators are tilery's."""

    __hash__ = object.__hash__

    _trace: "Trace"
    _type: ValueType
    _view: View | None = None
    """Its place in the graph that is being built. A real array gets one when it is first read."""
    _source: Any = None
    """The real array, once there is one."""
    _origin: Origin | None = None
    _name = "a captured array"
    _slot: Slot | None = None
    """Where each call has the real array, if it is an argument."""
    _is_exposed = False
    """Whether the function may write to the real array in a way that tilery cannot see."""

    def _adopt(self, array: Any) -> None:
        """From now on it stands for that real array."""
        self._source, self._view, self._origin = array, None, None
        self._type = self._trace.type_of(array)

    def _user_attributes(self) -> dict[str, Any]:
        """Those that the function has set on it, and that the real array must get."""
        return {name: value for name, value in vars(self).items() if name[0] != "_"}

    def _operate(self, method: str, *operands: Any) -> Any:
        """What the special method of that name does, with the operands in their written order."""
        return self._trace.apply_python(method, operands)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._type.shape

    @property
    def dtype(self) -> Any:
        return self._type.dtype

    @property
    def ndim(self) -> int:
        return len(self._type.shape)

    @property
    def device(self) -> Any:
        self._trace.pool.is_reusable = False
        return self._trace.device

    @property
    def T(self) -> Any:  # noqa: N802
        return self._trace.translate(operator.attrgetter("T"), views.transpose, (self,))

    @property
    def mT(self) -> Any:  # noqa: N802
        swap = lambda x: views.swap_axes(x, -1, -2)  # noqa: E731
        return self._trace.translate(operator.attrgetter("mT"), swap, (self,))

    def __getitem__(self, index: Any) -> Any:
        return self._operate("getitem", self, index)

    def __setitem__(self, index: Any, value: Any) -> None:
        self._operate("setitem", self, index, value)

    def __len__(self) -> int:
        if self.ndim == 0:
            raise TypeError("an array of rank 0 has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (self[position] for position in range(len(self)))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if (found := getattr(self.__class__, name, None)) is not None:
            if not callable(found):
                return self._trace.fall_back(getattr, (self, name), {}, f"the attribute {name}")
            return lambda *given, **options: self._trace.fall_back(found, (self, *given), options)
        # A user may have set it on the real array, or may yet do so on the next one.
        if self._source is not None:
            self._trace.pool.is_reusable = False
            if hasattr(self._source, name):
                return getattr(self._source, name)
        raise AttributeError(f"the array has no attribute {name}")

    def __repr__(self) -> str:
        return f"<tracer: {self._type.dtype} {self._type.shape}>"

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        import numpy

        return numpy.asarray(self._trace.expose(self), dtype, copy=copy)

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        return support_for("numpy").call_ufunc(self, ufunc, method, operands, options)

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        return support_for("numpy").call(self._trace, function, arguments, options)


def _operator(method: str, reflected: bool = False) -> Function:
    if reflected:
        return lambda self, other: self._operate(method, other, self)
    return lambda *operands: operands[0]._operate(method, *operands)


def _reading(function: Function) -> Function:
    label = "branching on an array's value" if function is bool else "reading an array's value"
    return lambda *given: given[0]._trace.fall_back(function, given, {}, label)


for _method in OPERATORS:
    setattr(Tracer, f"__{_method}__", _operator(_method))
for _method in ARITHMETIC:
    setattr(Tracer, f"__r{_method}__", _operator(_method, reflected=True))
    setattr(Tracer, f"__i{_method}__", _operator(f"i{_method}"))
for _function in (
    bool,
    int,
    float,
    complex,
    operator.index,
    operator.contains,
    round,
    format,
    divmod,
):
    setattr(Tracer, f"__{_function.__name__}__", _reading(_function))
